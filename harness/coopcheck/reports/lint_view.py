"""The linter's findings as lines of text, in the form that editors know from compilers."""

from collections.abc import Iterator

from rich.text import Text

from coopcheck.lint.analysis import Analysis
from coopcheck.model.finding import Finding, Level
from coopcheck.reports.case_view import LEVEL_STYLES, finding_lines
from coopcheck.reports.wording import counted


def findings(analysis: Analysis) -> list[Finding]:
    """With a note for each place that could not be decided."""
    found = [each.reported() for each in sorted(analysis.findings, key=lambda each: each.place)]
    return found + [
        Finding(
            rule="undecided",
            level=Level.NOTE,
            message=f"could not decide: {', '.join(names)}",
            file=place.file or None,
            line=place.line or None,
            instruction=place.instruction or None,
        )
        for place, names in sorted(analysis.undecided.items())
    ]


def report(analysis: Analysis) -> Iterator[str | Text]:
    found = findings(analysis)
    for finding in found:
        head, *rest = finding_lines(finding)
        yield Text(head, LEVEL_STYLES[finding.level])
        yield from rest
    if analysis.defaults:
        yield f"These specialization constants have their defaults: {', '.join(analysis.defaults)}."
    levels = [finding.level for finding in found]
    counts = " and ".join(
        counted(levels.count(each), each) for each in (Level.ERROR, Level.WARNING)
    )
    followed = (
        "1 matrix load or store"
        if analysis.transfers == 1
        else f"{analysis.transfers:,} matrix loads and stores"
    )
    yield f"Followed {followed}, and found {counts}."
    if analysis.undecided:
        yield 'The rest depends on run-time values; a case of kind "shader" checks it as it runs.'
