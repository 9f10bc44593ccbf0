"""Does the callback depend on more than its block: its position, or the bytes around it?"""

import numpy as np

from coopcheck.base.components import Array
from coopcheck.decode.probing.oracle import Oracle, differs
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.numerics.formats.base import as_bytes
from coopcheck.numerics.formats.wording import runs


def outside_reads(oracle: Oracle, bases: Array) -> str | None:
    """Changes one byte at a time in the blocks on either side."""
    size = bases.itemsize
    flips = np.eye(3 * size + 1, 3 * size, -1, dtype=np.uint8) * 0x55
    flips = np.delete(flips, slice(1 + size, 1 + 2 * size), axis=0)
    read = np.zeros(2 * size, bool)
    for base in bases:
        triple = np.array([oracle.neighbours[0], base, oracle.neighbours[1]])
        triples = (as_bytes(triple).ravel() ^ flips).view(bases.dtype)
        actual = oracle.wrapped.decode_apart(triples, oracle.told)
        read |= differs(actual[1:], actual[0]).any(axis=1)
    if not read.any():
        return None
    offsets = np.flatnonzero(read) - size
    listed = runs(np.where(offsets < 0, offsets, offsets + size))
    return f"It reads outside the block, which has bytes 0 to {size - 1}: at offset {listed}."


def position_rule(
    wrapped: WrappedCallback, block: Array, expected: Array, tolerance: Array, count: int
) -> str | None:
    """Puts one block in every position, and says in which of them it fails."""
    rows = -(-count // wrapped.width)
    # A spare row and an ignored first block keep a stray read away from the guard bands.
    actual = wrapped.decode_in_place(np.full((rows + 1) * wrapped.width, block))[
        : rows * wrapped.width
    ]
    if not differs(actual[2:], actual[1]).any():
        return None
    with np.errstate(invalid="ignore"):
        fails = ~(np.abs(actual - expected) <= tolerance).all(axis=1).reshape(rows, wrapped.width)
    in_row, in_column = fails.any(axis=1), fails.any(axis=0)
    row_axis, block_axis = (1, 0) if wrapped.source.order == "k-major" else (0, 1)
    if not wrapped.is_given_coordinates:
        where = f": it fails for block {runs(np.flatnonzero(fails))}" if fails.any() else ""
        return f"The result depends on the block's position{where}."
    conditions = [
        f"blockCoords[{axis}] is {runs(np.flatnonzero(where))}"
        for axis, where in ((row_axis, in_row), (block_axis, in_column))
        if where.any() and not where.all()
    ]
    rule = f": it fails where {' and '.join(conditions)}" if conditions else ""
    return f"The result depends on the block's position{rule}."
