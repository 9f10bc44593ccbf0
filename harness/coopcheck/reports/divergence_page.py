"""The comparison of two captures as a self-contained page, with the error along the run."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from coopcheck.compare.comparison import Point, RunComparison
from coopcheck.reports import divergence_view
from coopcheck.reports.divergence_view import percent

WIDTH, HEIGHT, LEFT, MARGIN = 960, 320, 64, 16
SMALLEST = 1e-7  # Errors are drawn on a logarithmic scale. Less than this lies on the axis.
LARGEST = 2.0
MAX_POINTS = 4000

_STATES = {
    "agrees": "agrees",
    "rearranged": "agrees, in another layout",
    "recovers": "differs, but its consumers agree",
    "wrong": "differs",
}
_STYLE = """
:root { color-scheme: light dark; --agrees: light-dark(#0b5cd5, #79b4ff);
  --rearranged: light-dark(#14652f, #7ee09a); --recovers: light-dark(#b26b00, #f2c661);
  --wrong: light-dark(#b42318, #ff8c82); --line: light-dark(#dde1e6, #313a46); }
body { font: 15px/1.5 system-ui, sans-serif; margin: 0 auto; max-width: 62rem; padding: 1rem;
  overflow-wrap: anywhere; }
h1 { font-size: 1.3rem; } h1.bad { color: var(--wrong); } h1.doubt { color: var(--recovers); }
h2 { font-size: 1.05rem; margin: 1.5rem 0 .3rem; } p { margin: .3rem 0; }
figure { margin: 0; } .chart { overflow-x: auto; } svg { width: 100%; min-width: 40rem; }
svg text { fill: currentColor; font-size: 12px; } .grid { stroke: var(--line); }
.allowed { fill: none; stroke: gray; stroke-dasharray: 4 3; } .first { stroke: var(--wrong); }
figcaption span { margin-right: 1rem; display: inline-block; }
td, th { padding: .1rem .8rem; text-align: right; font-variant-numeric: tabular-nums; }
"""


def as_html(comparison: RunComparison) -> bytes:
    closing = divergence_view.conclusion(comparison)
    runs = [
        divergence_view.run_line("Old", comparison.old),
        divergence_view.run_line("New", comparison.new),
    ]
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>coopcheck: two runs</title><style>{_STYLE}</style></head><body>",
        f'<h1 class="{closing.tone}">{escape(closing.text)}</h1>',
        *(f"<p>{escape(line)}</p>" for line in (*runs, *divergence_view.remarks(comparison))),
        *_figure(comparison),
    ]
    if found := comparison.divergence:
        parts += ["<h2>Where they part</h2>"]
        parts += [f"<p>{escape(line)}</p>" for line in divergence_view.details(found)]
        if found.first_wrong:
            head, *rows = divergence_view.element_rows(found)
            parts += ["<table>", _row("th", head), *(_row("td", row) for row in rows), "</table>"]
    return "\n".join([*parts, "</body></html>"]).encode(errors="replace")


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _y(error: float) -> float:
    share = math.log(min(max(error, SMALLEST), LARGEST) / SMALLEST, LARGEST / SMALLEST)
    return round(HEIGHT - 2 * MARGIN - share * (HEIGHT - 3 * MARGIN), 1)


def _figure(comparison: RunComparison) -> Iterator[str]:
    if not (pairs := comparison.pairs):
        return

    def x(index: int) -> float:
        return round(LEFT + (index + 0.5) / len(pairs) * (WIDTH - LEFT - MARGIN), 1)

    yield '<h2>The error along the run</h2><figure><div class="chart">'
    yield f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="The error of each output">'
    for error in (0, 1e-6, 1e-4, 1e-2, 1):
        y, label = _y(error), percent(error) if error else "equal"
        yield f'<path class="grid" d="M{LEFT} {y}H{WIDTH - MARGIN}"/>'
        yield f'<text x="{LEFT - 6}" y="{y + 4}" text-anchor="end">{label}</text>'
    yield f'<text x="{LEFT}" y="{HEIGHT - 8}">{escape(pairs[0].new)}</text>'
    last = escape(pairs[-1].new)
    yield f'<text x="{WIDTH - MARGIN}" y="{HEIGHT - 8}" text-anchor="end">{last}</text>'
    shown = _worst_of_each_stretch(pairs)
    line = " ".join(f"{x(index)},{_y(pairs[index].allowed)}" for index in shown)
    yield f'<polyline class="allowed" points="{line}"/>'
    if comparison.divergence:
        first = next(index for index, point in enumerate(pairs) if point.state == "wrong")
        yield f'<path class="first" d="M{x(first)} {MARGIN}V{_y(0)}"/>'
    for index in shown:
        point = pairs[index]
        title = f"{point.new} against {point.old}: {percent(point.error)}, {_STATES[point.state]}"
        yield (
            f'<circle cx="{x(index)}" cy="{_y(point.error)}" r="{4 if len(shown) < 200 else 2}" '
            f'fill="var(--{point.state})"><title>{escape(title)}</title></circle>'
        )
    yield "</svg></div><figcaption>"
    for state, meaning in _STATES.items():
        yield f'<span style="color: var(--{state})">&#9679; {meaning}</span>'
    yield "<span>The dashed line is what rounding explains.</span></figcaption></figure>"


def _worst_of_each_stretch(pairs: Sequence[Point]) -> list[int]:
    stretch = math.ceil(len(pairs) / MAX_POINTS)
    return [
        max(range(start, min(start + stretch, len(pairs))), key=lambda index: pairs[index].error)
        for start in range(0, len(pairs), stretch)
    ]
