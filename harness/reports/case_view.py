"""One case's result as lines of text."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import indent

from rich.text import Text

from harness.base.verdict import Verdict
from harness.check.blame import cause_line
from harness.check.evidence import Disagreement, Sighting
from harness.check.result import Result
from harness.reports.terminal import table

TILES_SHOWN = 8


def headline(result: Result) -> Text:
    note = f" (expected {result.expect})" if result.expect else ""
    if result.expect == result.verdict:
        note = " (as expected)"
    style = (
        ("green" if result.verdict == Verdict.PASS else "yellow")
        if result.as_expected
        else "bold red"
    )
    return Text.assemble((result.verdict, style), f"{note}  {result.id}")


def explanation(result: Result) -> Iterator[str]:
    if result.diagnosis:
        yield indent(result.diagnosis.summary, "  ")
        if (cause := result.diagnosis.cause) and cause not in result.diagnosis.summary:
            yield f"  {cause_line(cause)}"
        yield from (f"  fix: {line}" for line in result.diagnosis.fix)
        if result.diagnosis.rule:
            yield f"  its sweep {result.diagnosis.rule}"
        if example := result.diagnosis.example:
            yield f"  smallest failing block: {example.hex}"
            yield from table(list(example.fields.items()), indent=4, left=2)
            due = f"{example.expected:.6g}"
            yield f"    value {example.index} should be {due}, and is {example.actual}"
    yield from (indent(message, "  ") for message in result.validation)


def evidence(result: Result, brief: bool) -> Iterator[str]:
    """The brief form has the counts and the probed elements, but no list of mismatches."""
    shown: list[Disagreement] = []
    for disagreement in result.disagreements:
        # Each table has every job's values, so jobs that fail alike need only one.
        if all(disagreement.first != earlier.first for earlier in shown):
            shown.append(disagreement)
            yield from _counts(disagreement, result.elements)
            yield from [] if brief else _sightings(disagreement.first)
    if len(result.watched) > 1:
        yield from _whole_matrices(result.watched)
    elif result.watched:
        yield "  probed:"
        yield from _sightings(result.watched)


def _whole_matrices(sightings: Sequence[Sighting]) -> list[str]:
    rows = [list(row) for _, row in groupby(sightings, lambda seen: seen.row)]

    def spelt(job: str) -> str:
        return " / ".join(" ".join(str(_cells(seen)[job]) for seen in row) for row in rows)

    return table([(job, spelt(job)) for job in sightings[0].values], indent=4, left=2)


def _counts(found: Disagreement, elements: int) -> Iterator[str]:
    yield f"  {found.job}: mismatches {sum(found.counts.values()):,}, elements {elements:,}"
    if found.tiles:
        listed = [f"{tile}: {count:,}" for tile, count in found.tiles.items()][:TILES_SHOWN]
        if found.tile_count > len(listed):
            listed.append(f"and {found.tile_count - len(listed):,} more tiles")
        yield f"    per {found.tile_unit}: {', '.join(listed)}"


def _sightings(sightings: Sequence[Sighting]) -> list[str]:
    rows = [_cells(sighting) for sighting in sightings]
    origins = (key for sighting in sightings for key in sighting.origin)
    jobs = (job for sighting in sightings for job in sighting.values)
    keys = dict.fromkeys(["symptom", "row", "column", *origins, *jobs, "bound"])
    header = [key for key in keys if any(key in row for row in rows)]
    return table([header, *([row.get(key, "") for key in header] for row in rows)], indent=4)


def _cells(seen: Sighting) -> dict[str, object]:
    cells: dict[str, object] = {"symptom": seen.symptom, "row": seen.row, "column": seen.column}
    cells |= seen.origin
    for job, value in seen.values.items():
        cells[job] = f"{value:.9g}" if isinstance(value, float) else value
    cells["bound"] = None if seen.tolerance is None else f"{seen.tolerance:.2g}"
    return {key: cell for key, cell in cells.items() if cell is not None}
