"""Times as lines of text."""

from collections.abc import Iterator, Sequence

from coopcheck.base.timing import Timing, milliseconds
from coopcheck.model.result import Result, Run
from coopcheck.reports.terminal import table


def summary(benchmarks: Sequence[Result]) -> Iterator[str]:
    rows = [["", "m x n x k", "fastest tiling", "median", "spread", "GFLOP/s"]]
    for result in benchmarks:
        if timing := result.timing:
            figures = milliseconds(timing.seconds), f"{timing.spread:.1%}", _rate(timing)
            rows.append([result.id, "x".join(map(str, timing.size)), timing.tiling, *figures])
        else:
            reason = f"no time: {result.verdict}" if result.is_failure else "did NOT run"
            rows.append([result.id, "", reason, "", "", ""])
    yield from table(rows, left=3)
    yield "f16 or Q4_K times f16, with K contiguous in both; summed and stored in f32."
    yield ""


def details(timing: Timing) -> Iterator[str]:
    yield (
        f"  {'x'.join(map(str, timing.size))}: {milliseconds(timing.seconds)}, {_rate(timing)} "
        f"GFLOP/s, spread {timing.spread:.1%} over {len(timing.samples)} dispatches"
    )
    yield "  while tuning:"
    ranked = sorted(timing.tried.items(), key=lambda entry: entry[1])
    yield from table([(tiling, milliseconds(seconds)) for tiling, seconds in ranked], indent=4)


def side_by_side(runs: Sequence[Run], names: Sequence[str]) -> list[str]:
    rows: dict[str, list[str]] = {}
    for number, run in enumerate(runs):
        for result in run.cases:
            if timing := result.timing:
                cell = f"{milliseconds(timing.seconds)}, spread {timing.spread:.1%}"
                rows.setdefault(result.id, ["no time"] * len(runs))[number] = cell
    lines = table([["", *names], *([case_id, *cells] for case_id, cells in rows.items())])
    return ["", *lines] if rows else []


def _rate(timing: Timing) -> str:
    return f"{timing.tflops * 1e3:,.{0 if timing.tflops >= 0.1 else 2}f}"
