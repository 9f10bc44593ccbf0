"""The summary of a run as lines of text."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator

from rich.text import Text

from coopcheck.model.finding import Level
from coopcheck.model.result import Result, Run
from coopcheck.model.verdict import PathName, Verdict
from coopcheck.reports import case_view, outcome, wording
from coopcheck.reports.places import is_captured, places, shader_of
from coopcheck.reports.terminal import from_here, table
from coopcheck.reports.wording import counted

REMARKS_SHOWN = 10
STYLES = {"good": "bold green", "doubt": "bold yellow", "bad": "bold red"}


def summary(run: Run, verbose: bool = False) -> Iterator[str | Text]:
    noun = wording.noun_for(run.cases)
    yield from _remarks(run.cases, noun, verbose)
    yield from _verdict_table(run.cases)
    yield from _missing_paths(run.cases, noun, verbose)
    yield ""
    elements = sum(result.elements for result in run.cases)
    yield f"{counted(len(run.cases), noun)}, {counted(elements, 'element')}, {run.seconds:.1f} s."
    if run.validated and not run.capture:  # of a capture, it is the program that was validated
        messages = sum(len(result.validation) for result in run.cases)
        yield f"Validation layer, with synchronization checks: {counted(messages, 'message')}."
    if stopped := outcome.stopped_early(run):
        yield Text(stopped, STYLES["doubt"])
    yield from (Text(caveat, "yellow") for caveat in outcome.caveats(run))
    closing = outcome.conclusion(run)
    yield Text(closing.text, STYLES[closing.tone])


def absences(results: list[Result]) -> dict[PathName, dict[str, list[Result]]]:
    """The results that lack each path, by the reason, the commonest first."""
    absent: dict[PathName, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for missing in dict.fromkeys(result.missing):
            absent[missing.path][missing.reason].append(result)
    return {
        path: dict(sorted(reasons.items(), key=lambda entry: -len(entry[1])))
        for path, reasons in absent.items()
    }


def _row_of(result: Result) -> str:
    return (is_captured(result) and shader_of(result)) or result.family


def _remarks(results: list[Result], noun: str, verbose: bool) -> Iterator[str | Text]:
    minor = [place for place in places(results) if place.finding.level != Level.ERROR]
    for place in minor if verbose else minor[:REMARKS_SHOWN]:
        head, *rest = map(from_here, case_view.finding_lines(place.finding))
        first, count = place.results[0], len(place.results)
        where = first.id if count == 1 else f"{counted(count, noun)}, first {first.id}"
        yield Text.assemble((head, case_view.LEVEL_STYLES[place.finding.level]), f" ({where})")
        if verbose:
            yield from rest
    if not verbose and len(minor) > REMARKS_SHOWN:
        yield f"and {len(minor) - REMARKS_SHOWN:,} more; -v shows them all"
    if minor:
        yield ""


def _verdict_table(results: list[Result]) -> list[str]:
    families: dict[str, Counter[Verdict]] = defaultdict(Counter)
    for result in results:
        families[_row_of(result)][result.verdict] += 1
    total = Counter(result.verdict for result in results)
    verdicts = [verdict for verdict in Verdict if total[verdict]]
    rows = [
        [name, *(counts[v] or "-" for v in verdicts)]
        for name, counts in (*families.items(), ("all", total))
    ]
    return table([["", *verdicts], *rows]) if results else []


def _missing_paths(results: list[Result], noun: str, verbose: bool) -> Iterator[str]:
    absent = absences(results)
    if absent:
        yield ""
    for path, reasons in absent.items():
        if not verbose:
            count = counted(len({r.id for lacking in reasons.values() for r in lacking}), noun)
            commonest, *others = reasons
            rest = (
                f", or for {counted(len(others), 'other reason')} that -v lists" if others else ""
            )
            yield f"The {path} path did NOT run, because {commonest}{rest}: {count}."
            continue
        for reason, lacking in reasons.items():
            yield f"The {path} path did NOT run, because {reason}:"
            families = Counter(map(_row_of, lacking))
            listed = ", ".join(f"{family} ({count:,})" for family, count in families.items())
            yield from textwrap.wrap(listed, 100, initial_indent="  ", subsequent_indent="  ")
