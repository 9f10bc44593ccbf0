"""Sets of values and of bits, in a format's own terms."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from coopcheck.base.components import Array
from coopcheck.numerics.formats.base import Format

RUNS_SHOWN = 4


def runs(numbers: Iterable[int], joint: str = " to ") -> str:
    """0 1 2 5 as "0 to 2, 5". An even stride is named, and a long list is cut."""
    ordered = sorted(map(int, numbers))
    steps = set(np.diff(ordered).tolist())
    if len(ordered) > RUNS_SHOWN and len(steps) == 1 and steps != {1}:
        return f"{ordered[0]}, {ordered[1]}, ... {ordered[-1]}"
    groups = [
        [n for _, n in g] for _, g in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    ]
    spelt = [f"{g[0]}{joint}{g[-1]}" if len(g) > 1 else str(g[0]) for g in groups]
    return ", ".join(spelt[:RUNS_SHOWN]) + (", ..." if len(spelt) > RUNS_SHOWN else "")


def values_named(format: Format, mask: Array) -> str:
    if mask.all():
        return "all values"
    if format.sub_block:
        by_sub_block = mask.reshape(-1, format.sub_block)
        if (by_sub_block.all(axis=1) == by_sub_block.any(axis=1)).all():
            return _plural("sub-block", np.flatnonzero(by_sub_block[:, 0]))
    return _plural("value", np.flatnonzero(mask))


def bits_named(format: Format, mask: Array) -> str:
    """Describes a mask over a block's bits in words, such as "bits 6-7 of scales[0..3]"."""
    parts = []
    for name in format.fields:
        kind = format.block[name]
        items = field_bits(format, name, mask).reshape(-1, 8 * kind.base.itemsize)
        with_pattern = defaultdict(list)
        for index in np.flatnonzero(items.any(axis=1)).tolist():
            with_pattern[tuple(np.flatnonzero(items[index]).tolist())].append(index)
        for bits, indices in with_pattern.items():
            place = f"{name}[{runs(indices, '..')}]" if kind.shape else name
            is_whole = len(bits) == items.shape[1]
            parts.append(place if is_whole else f"{_plural('bit', bits, '-')} of {place}")
    return " and ".join(parts[:RUNS_SHOWN]) + (" and more" if len(parts) > RUNS_SHOWN else "")


def field_bits(format: Format, name: str, per_bit: Array) -> Array:
    """The part of an array over a block's bits that belongs to one field."""
    place = format.byte_range(name)
    return per_bit[8 * place.start : 8 * place.stop]


def _plural(noun: str, numbers: Array | tuple[int, ...], joint: str = " to ") -> str:
    return f"{noun}{'s' if len(numbers) > 1 else ''} {runs(numbers, joint)}"
