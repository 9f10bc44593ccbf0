"""The linter's findings as lines of text, in the form that editors know from compilers."""

from collections.abc import Iterator

from rich.text import Text

from harness.lint.analysis import Analysis
from harness.lint.finding import Severity
from harness.reports.run_view import counted

_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "yellow"}


def report(analysis: Analysis) -> Iterator[str | Text]:
    for finding in sorted(analysis.findings, key=lambda finding: finding.place):
        head, *context = str(finding).split("\n")
        yield Text(head, _STYLES[finding.severity])
        yield from context
        yield from (f"  fix: {line}" for line in finding.fix)
    for place, names in sorted(analysis.undecided.items()):
        yield f"{place}: note: could not decide: {', '.join(names)}"
    if analysis.defaults:
        yield f"Specialization constants at their defaults: {', '.join(analysis.defaults)}."
    severities = [finding.severity for finding in analysis.findings]
    counts = ", ".join(counted(severities.count(each), each) for each in _STYLES)
    yield f"Matrix loads and stores followed: {analysis.transfers}. {counts}."
    if analysis.undecided:
        yield 'The rest depends on run-time values; a case of kind "shader" checks it as it runs.'
