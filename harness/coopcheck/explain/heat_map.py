"""A failure's mismatches for the eye: the whole output coarsely, and one window in full."""

from collections.abc import Mapping

import numpy as np

from coopcheck.base.components import Array
from coopcheck.explain.disagreements import count_by_tile, sight
from coopcheck.model.disagreement import HeatMap
from coopcheck.model.jobs import Plan
from coopcheck.numerics.compare import Comparison

WINDOW = (32, 48)
OVERVIEW_CELLS = 64


def heat_map(
    plan: Plan, wrong: Array, tile: tuple[int, int], compared: Mapping[str, Comparison]
) -> HeatMap:
    shape = (wrong.shape[0], wrong.shape[1])
    cell = (-(-shape[0] // OVERVIEW_CELLS), -(-shape[1] // OVERVIEW_CELLS))
    shares = count_by_tile(wrong, cell) / count_by_tile(np.ones_like(wrong), cell)

    first = np.unravel_index(wrong.argmax(), shape)
    rows, columns = (
        range(start := max(0, min(int(at) - size // 4, whole - size)), min(start + size, whole))
        for at, size, whole in zip(first, WINDOW, shape, strict=True)
    )
    seen = sight(plan, [(row, column) for row in rows for column in columns], compared)

    def grids(records: list[Mapping[str, object]]) -> dict[str, list[str]]:
        keys = dict.fromkeys(key for record in records for key in record)
        lines = [records[at : at + len(columns)] for at in range(0, len(records), len(columns))]
        return {k: ["|".join(_text(r.get(k, "")) for r in line) for line in lines] for k in keys}

    return HeatMap(
        shape=shape,
        tile=tile,
        cell=cell,
        overview=_digits(np.ceil(9 * shares)),
        corner=(rows.start, columns.start),
        wrong=_digits(wrong[rows.start : rows.stop, columns.start : columns.stop]),
        labels=grids([each.origin for each in seen]),
        values=grids([each.values for each in seen]),
    )


def _digits(grid: Array) -> list[str]:
    return ["".join(map(str, row)) for row in grid.astype(int).tolist()]


def _text(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)
