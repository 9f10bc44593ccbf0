"""Writes the reproducer of a whole dispatch: the program, the other formats, and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from harness.base.verdict import Verdict
from harness.check.result import Result, Run
from harness.engines.engine import RefusalError
from harness.kinds.shader import WholeShader
from harness.model.case import Case
from harness.reports import case_view
from harness.suite.casefile.writer import as_toml
from harness.tools.repro.amber import amber_script
from harness.tools.repro.case_file import as_stated
from harness.tools.repro.exhibit import AUTHORS_FAULTS, Exhibit, Papers
from harness.tools.repro.folder import (
    building,
    environment,
    fenced,
    validity,
    warning,
    without_folders,
    write_files,
)
from harness.tools.repro.host import program_files
from harness.tools.repro.reduction.data import users_bytes
from harness.tools.repro.reduction.search import Size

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
_NO_ACCUSATION = "Nothing here singles out the driver."


@dataclass(frozen=True)
class Story:
    case: Case
    result: Result
    before: Size
    sizes: dict[str, Any]  # of the case, where they were made smaller
    tried: int = 0  # candidates, if the dispatch was reduced
    remarks: Sequence[str] = ()


def write_whole_folder(
    folder: Path, story: Story, exhibit: Exhibit, papers: Papers, run: Run
) -> list[str]:
    """Returns what to tell the user."""
    dispatch, given = exhibit.dispatch, story.case.parameters
    files = program_files(dispatch, exhibit.checks, run.device) | {"shader.spvasm": papers.assembly}
    files |= {"shader.comp": exhibit.glsl} if exhibit.glsl else {}
    notes = [*_shrinking(story, exhibit), *story.remarks, _users_part(story, exhibit)]

    case = papers.case
    if isinstance(given, WholeShader) and story.result.verdict in AUTHORS_FAULTS:
        case = as_stated(given, bool(exhibit.glsl))
    files |= case.files
    files["case.toml"] = as_toml("ops/repro", case.stated, f"Run with --seed {run.seed}")
    try:
        files["repro.amber"] = amber_script(
            dispatch, papers.assembly, exhibit.checks, exhibit.wrong
        )
        notes.append("repro.amber is the same test for Amber; coopcheck has not run it.")
    except RefusalError as error:
        notes.append(f"There is no repro.amber: {error}.")

    found = [f"{story.result.verdict}  {story.result.id}", *case_view.explanation(story.result)]
    if exhibit.departure:  # which was not looked for before shrinking
        lines = "\n".join(found).split("\n")
        found = [line for line in lines if not line.startswith("  cause: unexplained")]
    departure = str(exhibit.departure) if exhibit.departure else ""
    files["README.md"] = _report(story, exhibit, papers, run, notes, found)
    write_files(folder, files)
    return [*found, "", *([f"In the reproducer: {departure}", ""] if departure else []), *notes]


def _shrinking(story: Story, exhibit: Exhibit) -> Iterator[str]:
    if story.sizes:
        yield f"Shrunk to {', '.join(f'{key} = {value}' for key, value in story.sizes.items())}."
    if story.tried:
        after = Size.of(exhibit.dispatch)
        yield f"Shrunk from {story.before} to {after}, in {story.tried:,} tries."


def _users_part(story: Story, exhibit: Exhibit) -> str:
    dispatch = exhibit.dispatch
    counts = {f"buffer{i}.bin": users_bytes(each) for i, each in enumerate(dispatch.buffers)}
    left = [f"up to {count:,} bytes of {name}" for name, count in counts.items() if count]
    left += ["the push constants"] * any(dispatch.push_bytes)
    left += ["the specialization constants"] * bool(dispatch.constants)
    data = f"Your data remains: {', '.join(left)}." if left else "None of your data remains."
    if Size.of(dispatch).instructions < story.before.instructions:
        return f"{data} The shader is what is left of yours, and may hold its sizes and constants."
    return f"{data} The shader is yours, whole."


def _report(
    story: Story, exhibit: Exhibit, papers: Papers, run: Run, notes: list[str], found: list[str]
) -> str:
    result, spirv = story.result, exhibit.dispatch.spirv
    if not story.tried:
        found = [*found, *case_view.evidence(result, brief=False)]
    actual = fenced(without_folders("\n".join(found), result))
    if exhibit.departure:
        actual = (
            f"{fenced(str(exhibit.departure))}\n\nAs it was found, before shrinking:\n\n{actual}"
        )
    is_short = Size.of(exhibit.dispatch).instructions <= MAX_LISTED and not exhibit.glsl
    is_optimised = bool(result.case.get("optimised")) if exhibit.glsl else None
    template = Path(__file__).with_name("whole_report.md").read_text(encoding="utf-8")
    return Template(template).substitute(
        verdict=result.verdict,
        environment=environment(run, spirv, is_optimised),
        notes="\n".join(f"- {note}" for note in notes),
        listing=f"\n{fenced(papers.assembly.rstrip())}\n" * is_short,
        yardstick=exhibit.yardstick,
        actual=actual,
        legality=_legality(story, exhibit),
        validity=validity(spirv),
        building=building(bool(exhibit.glsl)),
    )


def _legality(story: Story, exhibit: Exhibit) -> str:
    if story.result.verdict == Verdict.INVALID:
        return _ILLEGAL + warning(story.result)
    if story.tried and story.result.verdict != Verdict.SHADER_FAULT:
        return _WELL_DEFINED.format(exhibit.subgroup_size)
    return _NO_ACCUSATION
