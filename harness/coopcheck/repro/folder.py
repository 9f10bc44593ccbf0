"""Writes a bundle as files: the data, a host program, and a report that is ready to post."""

import platform
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from string import Template
from typing import Any

from coopcheck.base.errors import BadInputError
from coopcheck.base.text import printable
from coopcheck.base.toolchain import locations
from coopcheck.cases.dense.index_function import numpy_file_of
from coopcheck.cases.files.writer import as_toml
from coopcheck.model.case import Case
from coopcheck.model.dispatch import required_features
from coopcheck.model.finding import Level
from coopcheck.model.result import Result, Run
from coopcheck.model.rules import RULES
from coopcheck.model.verdict import Verdict
from coopcheck.reports import case_view, evidence_view
from coopcheck.repro.bundle import Bundle
from coopcheck.repro.host import Check, program_files

_FOLDER = Path(__file__).parent
_SOURCE_LINE = re.compile(r"^(\S.*?):\d+(?::|$)", re.MULTILINE)  # as a derivation names one

_LEGALITY = {
    Verdict.DRIVER_FAULT: (
        "The matrix types are among those that the device advertises, and every feature that the "
        "shader needs is enabled. coopcheck's rules for tensor layouts, taken from "
        "SPV_NV_tensor_addressing and SPV_NV_cooperative_matrix2, find no zero divisor, "
        "overlapping stride, misaligned base, unclamped coordinate out of range or overflow. The "
        "expected values come from numpy, and a second shader or device computes them too."
    ),
    Verdict.INVALID: "**It is not.** The case breaks the rule quoted above.",
}
_DRIVER_NOT_BLAMED = (
    "coopcheck's rules find nothing illegal, but nothing shows that the driver is at fault."
)


def check_is_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInputError(f"{folder}: must be a new or empty folder")


def write_folder(folder: Path, bundle: Bundle, case: Case | None, run: Run) -> None:
    shape = bundle.component, bundle.expected, bundle.tolerance, bundle.offset, bundle.pitch
    check = Check(bundle.dispatch.returned[0], *shape)
    files: dict[str, str | bytes] = {
        **({"shader.comp": bundle.glsl} if bundle.glsl else {}),
        **program_files(bundle.dispatch, [check], run.device),
    }
    if case:
        stated = case.parameters.stated()
        files |= _files_named_by(stated, case.parameters.file_keys, bundle)
        files["case.toml"] = as_toml(case.id, stated, f"Run with --seed {run.seed}")
    files["README.md"] = _report(bundle, run, files.get("case.toml", ""))
    write_files(folder, files)


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, contents in files.items():
            if name == "README.md" and isinstance(contents, str):
                contents = printable(contents)  # it quotes names, and is often read with `cat`
            (folder / name).write_bytes(
                contents.encode() if isinstance(contents, str) else contents
            )
    except OSError as error:
        raise BadInputError(f"{folder}: cannot write: {error.strerror}") from error


def _files_named_by(
    stated: dict[str, Any], keys: Sequence[str], bundle: Bundle
) -> dict[str, bytes]:
    """Reads the files that the case names, and changes `stated` to name their copies."""
    files = {}
    for key in stated.keys() & set(keys) - {"shader"}:
        path = Path(stated[key])
        stated[key] = key + path.suffix
        for each in [path, numpy_file_of(str(path))] if key.endswith("_index") else [path]:
            files[key + each.suffix] = each.read_bytes()
    if "shader" in stated:
        stated["shader"] = "shader.comp" if bundle.glsl else "shader.spv"
        stated.pop("include", None)  # the preprocessor has run
    return files


def _report(bundle: Bundle, run: Run, case_file: str | bytes) -> str:
    result = bundle.result
    actual = [f"{result.verdict}  {result.id}", *case_view.explanation(result)]
    actual += evidence_view.evidence(result, brief=False)
    return Template((_FOLDER / "report.md").read_text(encoding="utf-8")).substitute(
        verdict=result.verdict,
        environment=environment(run, bundle.dispatch.spirv, bool(result.case.get("optimised"))),
        case=fenced(str(case_file).strip() or f"The decode callback of {result.id}"),
        job=bundle.job,
        actual=fenced(without_folders("\n".join(actual), result)),
        legality=_LEGALITY.get(result.verdict, _DRIVER_NOT_BLAMED) + warning(result),
        validity=validity(bundle.dispatch.spirv),
        building=building(),
    )


def environment(run: Run, spirv: bytes, is_optimised: bool | None) -> str:
    """`is_optimised` is None for SPIR-V that came ready made."""
    device = run.device
    lines = [
        f"Device:   {device.name}",
        f"Driver:   {device.driver} {device.driver_version}",
        f"Vulkan:   {'.'.join(map(str, device.api_version))}",
        f"System:   {platform.system()} {platform.machine()}",
    ]
    if is_optimised is not None:
        optimised = "optimised" if is_optimised else "not optimised"
        lines.append(f"Compiler: {run.compiler}, Vulkan 1.3 target, {optimised}")
    lines += [
        f"Features: {', '.join(required_features(spirv)) or 'none'}",
        f"Found by: coopcheck {run.coopcheck}, seed {run.seed}",
    ]
    return fenced("\n".join(lines))


def building(is_glsl: bool = True) -> str:
    glslc = "glslc --target-env=vulkan1.3 shader.comp"
    command = glslc if is_glsl else "spirv-as --target-env vulkan1.3 shader.spvasm"
    text = (_FOLDER / "building.md").read_text(encoding="utf-8")
    return Template(text).substitute(compile=command).rstrip()


def validity(spirv: bytes) -> str:
    if not (program := locations.spirv_validator()):
        return "spirv-val was not found, so `shader.spv` was not validated."
    command = [program, "--target-env", "vulkan1.3", "--scalar-block-layout", "-"]
    done = subprocess.run(command, input=spirv, capture_output=True)
    if done.returncode:
        said = fenced(done.stderr.decode(errors="replace"))
        return f"**spirv-val rejects `shader.spv`:**\n\n{said}"
    return "`spirv-val --target-env vulkan1.3` accepts `shader.spv`."


def warning(result: Result) -> str:
    errors = (each for each in result.findings if each.level == Level.ERROR)
    if any(RULES[each.rule].endangers for each in errors):
        return " **It could fault or hang a GPU**, so coopcheck did not dispatch it."
    return ""


def without_folders(text: str, result: Result) -> str:
    """The report will be published, and a folder's name may be private."""
    places = [each.file for each in result.findings]
    places += [related.file for each in result.findings for related in each.related]
    places += _SOURCE_LINE.findall("\n".join(result.derivation))
    places += [result.case.get(key) for key in ("shader", "callback")]
    for file in sorted(filter(None, places), key=len, reverse=True):
        text = text.replace(file, PureWindowsPath(file).name)
    return text


def fenced(text: str) -> str:
    """Makes a Markdown code block, and hides the home folder, which a driver may print."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text.replace(str(Path.home()), '~')}\n{fence}"
