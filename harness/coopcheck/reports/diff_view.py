"""What changed between runs, as lines of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rich.text import Text

from coopcheck.compare.changes import REGRESSIONS, Change, RunPair, gaps, regressions, steps
from coopcheck.model.result import Run
from coopcheck.reports import bench_view, device_view
from coopcheck.reports.run_view import STYLES
from coopcheck.reports.wording import Sentence, counted

IDS_SHOWN = 10


def labels(runs: Sequence[Run]) -> list[str]:
    """The drivers' versions, and the runs' numbers where those do not tell them apart."""
    plain = [f"{run.device.driver} {run.device.driver_version}" for run in runs]
    return [
        f"{name} (run {n})" if plain.count(name) > 1 else name for n, name in enumerate(plain, 1)
    ]


def lines(runs: Sequence[Run], all_ids: bool = False) -> Iterator[str | Text]:
    names, shown = labels(runs), None if all_ids else IDS_SHOWN
    for run in runs:
        yield f"{device_view.title(run.device)}: {counted(len(run.cases), 'case')}"
    yield from bench_view.side_by_side(runs, names)
    for (old, new), step in zip(pairwise(names), steps(runs), strict=True):
        yield from ("", Text(f"{old} -> {new}", "bold"))
        yield from _step(step, shown)

    found = regressions(runs)
    if len(runs) > 2:
        spans = defaultdict(list)
        for each in found:
            spans[each.change, each.first_bad, each.first_fixed].append(each.id)
        for (change, bad, fixed), ids in spans.items():
            end = "not fixed" if fixed is None else f"first fixed in {names[fixed]}"
            yield from (
                "",
                f"{change}, first bad in {names[bad]}, {end}: {counted(len(ids), 'case')}",
            )
            yield from _listed(ids, shown)
    yield ""
    closing = conclusion(runs, len(found))
    yield Text(closing.text, STYLES[closing.tone])


def conclusion(runs: Sequence[Run], regressed: int) -> Sentence:
    text = counted(regressed, "regression")
    if missing := gaps(runs):
        text += f" in what could be compared, but {' and '.join(missing)}"
    return Sentence(f"{text}.", "bad" if regressed else "doubt" if missing else "good")


def _step(step: RunPair, shown: int | None) -> Iterator[str | Text]:
    yield from (f"  {caveat}" for caveat in step.caveats)
    for title, abilities in (("features lost", step.lost), ("features gained", step.gained)):
        if abilities:
            yield from (f"  {title}:", *_listed(abilities, None))
    groups = defaultdict(list)
    for each in step.changes:
        groups[each.change, each.detail].append(each.id)
    for change, detail in sorted(groups, key=lambda key: list(Change).index(key[0])):
        ids, title = groups[change, detail], f"{change} ({detail})" if detail else str(change)
        yield Text(
            f"  {title}: {counted(len(ids), 'case')}", "red" if change in REGRESSIONS else ""
        )
        yield from _listed(ids, shown)
    if not (groups or step.lost or step.gained):
        yield "  No differences in the results."


def _listed(items: list[str], shown: int | None) -> Iterator[str]:
    yield from (f"    {item}" for item in items[:shown])
    if shown is not None and len(items) > shown:
        yield f"    and {len(items) - shown:,} more"
