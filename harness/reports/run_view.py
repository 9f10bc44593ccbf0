"""The summary of a run as lines of text."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator

from rich.text import Text

from harness.base.verdict import Verdict
from harness.check.result import Result, Run
from harness.model.jobs import Missing
from harness.reports.terminal import table


def summary(run: Run) -> Iterator[str | Text]:
    yield from _verdict_table(run.cases)
    yield from _missing_paths(run.cases)
    yield ""
    elements = sum(result.elements for result in run.cases)
    yield f"{counted(len(run.cases), 'case')}, {elements:,} elements, {run.seconds:.1f} s."
    if run.validated:
        messages = sum(len(result.validation) for result in run.cases)
        yield f"Validation layer, with synchronization checks: {counted(messages, 'message')}."
    if left := run.selected - len(run.cases):
        yield Text(f"Stopped early: {counted(left, 'case')} did not run.", "bold yellow")
    if known := sum(result.is_failure and result.as_expected for result in run.cases):
        yield Text(f"{counted(known, 'case')} failed in a way that is marked as known.", "yellow")
    if run.findings:
        yield Text(f"{counted(len(run.findings), 'finding')}.", "bold red")
    elif not left:
        yield Text("No findings.", "bold green")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _verdict_table(results: list[Result]) -> list[str]:
    families: dict[str, Counter[Verdict]] = defaultdict(Counter)
    for result in results:
        families[result.family][result.verdict] += 1
    families["all"] = Counter(result.verdict for result in results)
    verdicts = [verdict for verdict in Verdict if families["all"][verdict]]
    rows = [[name, *(counts[v] or "-" for v in verdicts)] for name, counts in families.items()]
    return table([["", *verdicts], *rows]) if results else []


def _missing_paths(results: list[Result]) -> Iterator[str]:
    absent: dict[Missing, Counter[str]] = defaultdict(Counter)
    for result in results:
        for missing in result.missing:
            absent[missing][result.family] += 1
    if absent:
        yield ""
    for missing, families in absent.items():
        yield f"The {missing.path} path did NOT run, because {missing.reason}:"
        listed = ", ".join(f"{family} ({count:,})" for family, count in families.items())
        yield from textwrap.wrap(listed, 100, initial_indent="  ", subsequent_indent="  ")
