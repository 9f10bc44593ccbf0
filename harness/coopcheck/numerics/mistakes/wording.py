"""Sets of rows, columns and terms, in words."""

from collections.abc import Sequence

import numpy as np

from coopcheck.base.components import Array

RUNS_LISTED = 4
PERIODS = (2, 3, 4, 8, 16, 32, 64, 128, 256)


def listed(items: Sequence[object], word: str = "and") -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} {word} {last}" if others else last


def members(noun: str, mask: Array) -> str:
    """Describes a mask in words, such as "columns 40 to 44"."""
    plural = noun + ("es" if noun.endswith("ch") else "s")
    count = int(mask.sum())
    if count == len(mask) > 1:
        return f"all {count:,} {plural}"
    runs = _runs(mask)
    period = next((p for p in PERIODS if p < len(mask) and (mask[p:] == mask[:-p]).all()), 0)
    if period and len(within := _runs(mask[:period])) < min(len(runs), RUNS_LISTED + 1):
        return f"{plural} whose index mod {period} is {listed(within, 'or')}"
    if len(runs) <= RUNS_LISTED:
        return f"{noun if count == 1 else plural} {listed(runs)}"
    first, last = np.flatnonzero(mask)[[0, -1]]
    return f"{count:,} {plural} from {first} to {last}"


def whereabouts(wrong: Array) -> str:
    """Says in which rows and columns the wrong elements of a matrix lie."""
    rows, columns = wrong.any(axis=1), wrong.any(axis=0)
    count, crossing = int(wrong.sum()), int(rows.sum()) * int(columns.sum())
    share = "" if count == crossing else f" ({count:,} of those {crossing:,} elements)"
    return f"{members('row', rows)}, {members('column', columns)}{share}"


def is_partial_tile(mask: Array) -> bool:
    """Whether it marks just what is left over after whole tiles of some power of two."""
    start, count = int(mask.argmax()), int(mask.sum())
    return start + count == len(mask) and start > 0 and count < start & -start


def _runs(mask: Array) -> list[str]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [f"{a}" if b == a + 1 else f"{a} to {b - 1}" for a, b in edges.tolist()]
