"""Captured dispatches as lines of text: each fault once, by shader, and the first bad dispatch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import indent

from rich.text import Text

from harness.base.verdict import Verdict
from harness.check.result import Result
from harness.model.finding import Level
from harness.reports import case_view
from harness.reports.places import is_captured, places, shader_of
from harness.reports.wording import counted

NUMBERS_SHOWN = 6
FAULTS_SHOWN = 5  # for each shader

WHOSE = {
    Verdict.INVALID: "The shader, or how it is called, is at fault: its behaviour is undefined.",
    Verdict.SHADER_FAULT: "The shader is at fault.",
    Verdict.DRIVER_FAULT: "The driver is at fault.",
    Verdict.FLAKY: "Its result changes from one run to the next.",
    Verdict.CRASH: "It crashed.",
    Verdict.TIMEOUT: "It did not end in time.",
}


def first_bad(results: Sequence[Result]) -> Result | None:
    return next((each for each in results if is_captured(each) and not each.as_expected), None)


def by_shader(results: Sequence[Result], verbose: bool = False) -> Iterator[str | Text]:
    shaders: dict[str, list[Result]] = defaultdict(list)
    for result in filter(is_captured, results):
        shaders[shader_of(result)].append(result)
    for shader, dispatches in shaders.items():
        told = [r for r in dispatches if not r.as_expected or r.verdict == Verdict.SKIP]
        if not told:
            continue
        bad = sum(not result.as_expected for result in dispatches)
        what = f"{bad:,} bad" if bad else f"{len(told):,} NOT checked"
        title = f"{shader}: {what} of {counted(len(dispatches), 'dispatch')}"
        yield Text(title, "bold red" if bad else "yellow")
        faults = list(_faults(told))
        for lines, alike in faults if verbose else faults[:FAULTS_SHOWN]:
            yield indent("\n".join(lines), "  ")
            yield f"    in {_numbers(alike)}"
        if not verbose and len(faults) > FAULTS_SHOWN:
            yield f"  and {len(faults) - FAULTS_SHOWN:,} more; -v shows them all"
        yield ""


def ending(results: Sequence[Result]) -> Iterator[str | Text]:
    if bad := first_bad(results):
        yield from ("", Text(f"First bad dispatch: {title(bad)}", "bold red"))
        yield Text.assemble(case_view.headline(bad))
        yield from case_view.explanation(bad)
        yield from case_view.evidence(bad, brief=False)
        yield from [Text(WHOSE[bad.verdict], "bold")] if bad.verdict in WHOSE else []


def title(result: Result) -> str:
    label = f" ({label})" if (label := result.case.get("label")) else ""
    return f"number {_number(result)}, {shader_of(result)}{label}"


def _faults(results: Sequence[Result]) -> Iterator[tuple[list[str], list[Result]]]:
    """Each place with an error; then, of the dispatches that have none, each cause."""
    errors = [place for place in places(results) if place.finding.level == Level.ERROR]
    yield from ((case_view.finding_lines(place.finding), place.results) for place in errors)
    placed = {result.id for place in errors for result in place.results}
    causes: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in (result for result in results if result.id not in placed):
        mistake = result.diagnosis and result.diagnosis.mistake
        causes[result.verdict, mistake, result.phase, result.missing].append(result)
    for alike in causes.values():
        yield [f"{alike[0].verdict}: {case_view.gist(alike[0])}"], alike


def _number(result: Result) -> str:
    return str(result.case.get("dispatch", result.id))


def _numbers(results: Sequence[Result]) -> str:
    listed = ", ".join(map(_number, results[:NUMBERS_SHOWN]))
    if len(results) > NUMBERS_SHOWN:
        listed += f" and {len(results) - NUMBERS_SHOWN:,} more"
    return f"dispatch{'es' * (len(results) > 1)} {listed}"
