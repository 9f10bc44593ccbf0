"""Writes a bundle as files: the data, a host program, and a report that is ready to post."""

import json
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any

from harness.base.errors import BadInputError
from harness.base.toolchain import locations
from harness.base.verdict import Verdict
from harness.check.result import Run
from harness.kinds.dense.index_function import twin_of
from harness.model.case import Case
from harness.model.dispatch import required_features
from harness.reports import case_view
from harness.suite.casefile.writer import as_toml
from harness.tools.repro.bundle import Bundle

_FOLDER = Path(__file__).parent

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
_NO_ACCUSATION = "coopcheck's rules find nothing illegal, but nothing here singles out the driver."


def check_is_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInputError(f"{folder}: must be a new or empty folder")


def write_folder(folder: Path, bundle: Bundle, case: Case | None, run: Run) -> None:
    files: dict[str, str | bytes] = {
        **({"shader.comp": bundle.glsl} if bundle.glsl else {}),
        "shader.spv": bundle.dispatch.spirv,
        **{f"buffer{i}.bin": contents for i, contents in enumerate(bundle.dispatch.buffers)},
        "expected.bin": bundle.expected,
        "tolerance.bin": bundle.tolerance,
        "repro.cpp": _host_program(bundle, run),
    }
    if case:
        stated = case.parameters.stated()
        files |= _take_along(stated, case.parameters.file_keys, bundle)
        files["case.toml"] = as_toml(case.id, stated, f"Run with --seed {run.seed}")
    files["README.md"] = _report(bundle, run, files.get("case.toml", ""))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, contents in files.items():
            (folder / name).write_bytes(
                contents.encode() if isinstance(contents, str) else contents
            )
    except OSError as error:
        raise BadInputError(f"{folder}: cannot write: {error.strerror}") from error


def _take_along(stated: dict[str, Any], keys: Sequence[str], bundle: Bundle) -> dict[str, bytes]:
    """The files that the case names, which it then names by their place in the folder."""
    files = {}
    for key in stated.keys() & set(keys) - {"shader"}:
        path = Path(stated[key])
        stated[key] = key + path.suffix
        for each in [path, twin_of(str(path))] if key.endswith("_index") else [path]:
            files[key + each.suffix] = each.read_bytes()
    if "shader" in stated:
        stated["shader"] = "shader.comp" if bundle.glsl else "shader.spv"
        stated.pop("include", None)  # the preprocessor has run
    return files


def _host_program(bundle: Bundle, run: Run) -> str:
    dispatch = bundle.dispatch

    def listed(values: Iterable[object]) -> str:
        return "{" + ", ".join(f"{value}u" for value in values) + "}"

    return Template((_FOLDER / "host.cpp").read_text(encoding="utf-8")).substitute(
        device=json.dumps(run.device.name),
        buffers=len(dispatch.buffers),
        output=(*dispatch.outputs, len(dispatch.buffers) - 1)[0],
        constants=listed(dispatch.constants),
        constant_ids=listed(dispatch.constant_ids or tuple(range(len(dispatch.constants)))),
        robust=str(dispatch.robust).lower(),
        push=listed(dispatch.push),
        addresses=listed(dispatch.addresses),
        groups=listed(dispatch.groups),
        subgroup_size=dispatch.subgroup_size,
        component=json.dumps(bundle.component),
        offset=bundle.offset,
        pitch=bundle.pitch,
    )


def _report(bundle: Bundle, run: Run, case_file: str | bytes) -> str:
    result, device = bundle.result, run.device
    is_optimised = result.case.get("optimised", False)
    environment = [
        f"Device:   {device.name}",
        f"Driver:   {device.driver} {device.driver_version}",
        f"Vulkan:   {'.'.join(map(str, device.api_version))}",
        f"System:   {platform.system()} {platform.machine()}",
        f"Compiler: {run.compiler}, Vulkan 1.3 target, {'not ' * (not is_optimised)}optimised",
        f"Features: {', '.join(required_features(bundle.dispatch.spirv)) or 'none'}",
        f"Found by: coopcheck {run.coopcheck}, seed {run.seed}",
    ]
    actual = [f"{result.verdict}  {result.id}", *case_view.explanation(result)]
    actual += case_view.evidence(result, brief=False)
    return Template((_FOLDER / "report.md").read_text(encoding="utf-8")).substitute(
        verdict=result.verdict,
        environment=_fenced("\n".join(environment)),
        case=_fenced(str(case_file).strip() or f"The decode callback of {result.id}"),
        job=bundle.job,
        actual=_fenced("\n".join(actual)),
        legality=_LEGALITY.get(result.verdict, _NO_ACCUSATION),
        validity=_validity(bundle.dispatch.spirv),
    )


def _validity(spirv: bytes) -> str:
    if not (program := locations.spirv_validator()):
        return "spirv-val was not at hand to check `shader.spv`."
    command = [program, "--target-env", "vulkan1.3", "--scalar-block-layout", "-"]
    done = subprocess.run(command, input=spirv, capture_output=True)
    if done.returncode:
        said = _fenced(done.stderr.decode(errors="replace"))
        return f"**spirv-val rejects `shader.spv`:**\n\n{said}"
    return "`spirv-val --target-env vulkan1.3` accepts `shader.spv`."


def _fenced(text: str) -> str:
    """Also takes out the home folder, which a driver's last words may name."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text.replace(str(Path.home()), '~')}\n{fence}"
