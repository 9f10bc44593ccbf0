"""Writes the reproducer of a whole dispatch: the program, the other formats, and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from coopcheck.cases.files.writer import as_toml
from coopcheck.cases.kinds.shader import WholeShader
from coopcheck.engines.engine import RefusalError
from coopcheck.model.case import Case
from coopcheck.model.result import Result, Run
from coopcheck.model.verdict import Verdict
from coopcheck.reports import case_view, evidence_view
from coopcheck.repro.amber import amber_script
from coopcheck.repro.case_file import as_stated
from coopcheck.repro.folder import (
    building,
    environment,
    fenced,
    validity,
    warning,
    without_folders,
    write_files,
)
from coopcheck.repro.host import program_files
from coopcheck.repro.reduction.data import users_bytes
from coopcheck.repro.reduction.search import Size
from coopcheck.repro.reproducer import AUTHORS_FAULTS, Reproducer, ReproducerFiles

MAX_LISTED = 150  # instructions, for the shader to stand in the report

_WELL_DEFINED = (
    "coopcheck's SPIR-V interpreter, which uses no driver, ran every workgroup of this very "
    "dispatch, with subgroups of {}. It found no race, no access out of bounds, no unset value in "
    "use, no divergent barrier and no other undefined behaviour. The tolerances cover all the "
    "rounding that Vulkan's precision table allows."
)
_ILLEGAL = (
    "**It is not.** The behaviour is undefined, as found above, so the program may even pass."
)
_DRIVER_NOT_BLAMED = "Nothing here shows that the driver is at fault."


@dataclass(frozen=True)
class ReductionSummary:
    """What was found, and how it was made smaller, for the report."""

    case: Case
    result: Result
    before: Size  # of the dispatch, before it was reduced
    sizes: dict[str, Any]  # the keys of the case that were made smaller
    tried: int = 0  # how many candidates were tested; 0 if the dispatch was not reduced
    remarks: Sequence[str] = ()


def write_whole_folder(
    folder: Path,
    summary: ReductionSummary,
    reproducer: Reproducer,
    derived: ReproducerFiles,
    run: Run,
) -> list[str]:
    """Returns what to tell the user."""
    dispatch, given = reproducer.dispatch, summary.case.parameters
    files = program_files(dispatch, reproducer.checks, run.device) | {
        "shader.spvasm": derived.assembly
    }
    if reproducer.glsl:
        files["shader.comp"] = reproducer.glsl
    notes = [*_shrinking(summary, reproducer), *summary.remarks, _users_part(summary, reproducer)]

    case = derived.case
    # The user's own keys name the shader's variables, so they need its source, and no other shader.
    keeps_keys = reproducer.glsl and summary.result.verdict in AUTHORS_FAULTS
    if keeps_keys and isinstance(given, WholeShader) and not given.other_shaders:
        case = as_stated(given)
    files |= case.files
    files["case.toml"] = as_toml("ops/repro", case.stated, f"Run with --seed {run.seed}")
    try:
        files["repro.amber"] = amber_script(
            dispatch, derived.assembly, reproducer.checks, reproducer.wrong
        )
        notes.append("repro.amber is the same test for Amber; coopcheck has not run it.")
    except RefusalError as error:
        notes.append(f"There is no repro.amber: {error}.")

    found = [
        f"{summary.result.verdict}  {summary.result.id}",
        *case_view.explanation(summary.result),
    ]
    if reproducer.departure:  # which was not looked for before shrinking
        lines = "\n".join(found).split("\n")
        found = [line for line in lines if not line.startswith("  cause: unexplained")]
    departure = str(reproducer.departure) if reproducer.departure else ""
    files["README.md"] = _report(summary, reproducer, derived, run, notes, found)
    write_files(folder, files)
    return [*found, "", *([f"In the reproducer: {departure}", ""] if departure else []), *notes]


def _shrinking(summary: ReductionSummary, reproducer: Reproducer) -> Iterator[str]:
    if summary.sizes:
        yield f"Shrunk to {', '.join(f'{key} = {value}' for key, value in summary.sizes.items())}."
    if summary.tried:
        after = Size.of(reproducer.dispatch)
        yield f"Shrunk from {summary.before} to {after}, in {summary.tried:,} tries."


def _users_part(summary: ReductionSummary, reproducer: Reproducer) -> str:
    dispatch = reproducer.dispatch
    counts = {f"buffer{i}.bin": users_bytes(each) for i, each in enumerate(dispatch.buffers)}
    left = [f"up to {count:,} bytes of {name}" for name, count in counts.items() if count]
    if any(dispatch.push_bytes):
        left.append("the push constants")
    if dispatch.constants:
        left.append("the specialization constants")
    data = f"Your data remains: {', '.join(left)}." if left else "None of your data remains."
    if Size.of(dispatch).instructions < summary.before.instructions:
        return f"{data} The shader is what is left of yours, and may hold its sizes and constants."
    return f"{data} The reproducer holds your whole shader."


def _report(
    summary: ReductionSummary,
    reproducer: Reproducer,
    derived: ReproducerFiles,
    run: Run,
    notes: list[str],
    found: list[str],
) -> str:
    result, spirv = summary.result, reproducer.dispatch.spirv
    if not summary.tried:
        found = [*found, *evidence_view.evidence(result, brief=False)]
    actual = fenced(without_folders("\n".join(found), result))
    if reproducer.departure:
        actual = (
            f"{fenced(str(reproducer.departure))}\n\nAs it was found, before shrinking:\n\n{actual}"
        )
    is_short = Size.of(reproducer.dispatch).instructions <= MAX_LISTED and not reproducer.glsl
    is_optimised = bool(result.case.get("optimised")) if reproducer.glsl else None
    template = Path(__file__).with_name("whole_report.md").read_text(encoding="utf-8")
    return Template(template).substitute(
        verdict=result.verdict,
        environment=environment(run, spirv, is_optimised),
        notes="\n".join(f"- {note}" for note in notes),
        listing=f"\n{fenced(derived.assembly.rstrip())}\n" if is_short else "",
        expected_from=reproducer.expected_from,
        actual=actual,
        legality=_legality(summary, reproducer),
        validity=validity(spirv),
        building=building(bool(reproducer.glsl)),
    )


def _legality(summary: ReductionSummary, reproducer: Reproducer) -> str:
    if summary.result.verdict == Verdict.INVALID:
        return _ILLEGAL + warning(summary.result)
    if summary.tried and summary.result.verdict != Verdict.SHADER_FAULT:
        return _WELL_DEFINED.format(reproducer.subgroup_size)
    return _DRIVER_NOT_BLAMED
