"""One case's result as lines of text."""

from collections.abc import Iterator
from textwrap import indent

from rich.text import Text

from harness.evidence import Disagreement, Mismatch
from harness.reports.terminal import table
from harness.result import Result

TILES_SHOWN = 8


def headline(result: Result) -> Text:
    note = f" (expected {result.expect})" if result.expect else ""
    if result.expect == result.verdict:
        note = " (as expected)"
    style = "yellow" if result.as_expected else "bold red"
    return Text.assemble((result.verdict, style), f"{note}  {result.id}")


def explanation(result: Result) -> Iterator[str]:
    if result.diagnosis:
        yield indent(result.diagnosis.summary, "  ")
        yield from (f"  fix: {line}" for line in result.diagnosis.fix)
    yield from (indent(message, "  ") for message in result.validation)


def evidence(result: Result) -> Iterator[str]:
    shown: list[Disagreement] = []
    for disagreement in result.disagreements:
        # Each table has every job's values, so jobs that fail alike need only one.
        if all(disagreement.first != earlier.first for earlier in shown):
            shown.append(disagreement)
            yield from _disagreement(disagreement, result.elements)


def _disagreement(found: Disagreement, elements: int) -> Iterator[str]:
    yield f"  {found.job}: {sum(found.counts.values()):,} mismatches, {elements:,} elements"
    if found.tiles:
        listed = [f"{tile}: {count:,}" for tile, count in found.tiles.items()][:TILES_SHOWN]
        if found.tile_count > len(listed):
            listed.append(f"and {found.tile_count - len(listed):,} more tiles")
        yield f"    per {found.tile_unit}: {', '.join(listed)}"
    rows = [_cells(mismatch) for mismatch in found.first]
    origin = list(dict.fromkeys(key for mismatch in found.first for key in mismatch.origin))
    header = ["symptom", "row", "column", *origin, *found.first[0].values]
    header += ["bound"] if any("bound" in row for row in rows) else []
    yield from table([header, *([row.get(key, "") for key in header] for row in rows)], indent=4)


def _cells(mismatch: Mismatch) -> dict[str, object]:
    cells: dict[str, object] = {"symptom": mismatch.symptom, **mismatch.origin}
    cells |= {"row": mismatch.row, "column": mismatch.column}
    for job, value in mismatch.values.items():
        cells[job] = f"{value:.9g}" if isinstance(value, float) else value
    if mismatch.tolerance is not None:
        cells["bound"] = f"{mismatch.tolerance:.2g}"
    return cells
