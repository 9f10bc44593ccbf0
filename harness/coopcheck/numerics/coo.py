"""The entries of a sparse matrix: drawing them, their bytes, and the reference product."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.model.buffers import GUARD_UNIT, Input, Placement
from coopcheck.numerics.product import EXACT_SUM

Sorting = Literal["sorted", "by-column", "reversed", "shuffled"]
WIDEST_INDEX = 16  # bytes
F32 = COMPONENTS["f32"]


@dataclass(frozen=True)
class Coo:
    rows: Array
    columns: Array
    values: Array

    def picked(self, which: Array) -> "Coo":
        return Coo(self.rows[which], self.columns[which], self.values[which])

    def in_order(self, sorting: Sorting, rng: RandomState) -> "Coo":
        by_row = np.lexsort((self.columns, self.rows))
        orders = {
            "sorted": by_row,
            "reversed": by_row[::-1],
            "by-column": np.lexsort((self.rows, self.columns)),
            "shuffled": rng.permutation(len(by_row)),
        }
        return self.picked(orders[sorting])

    def times(self, dense: Array, m: int) -> tuple[Array, Array | None]:
        """The product, in which duplicates add up, and its bound unless it is exact."""
        terms = self.values.astype(np.float64)[:, None] * dense.astype(np.float64)[self.columns]
        total, magnitude = np.zeros((2, m, dense.shape[1]))
        np.add.at(total, self.rows, terms)
        np.add.at(magnitude, self.rows, np.abs(terms))
        is_whole = all((x == np.rint(x)).all() for x in (self.values, dense))
        if is_whole and magnitude.max() <= EXACT_SUM["f32"]:
            return total, None
        count = np.bincount(self.rows, minlength=m)[:, None]
        bound = ((1 + float(F32.limits.eps)) ** (count + 2) - 1) * magnitude
        # A device may take a subnormal input for zero.
        tiny = float(np.finfo(dense.dtype).tiny)
        flushed = (np.abs(self.values) < tiny)[:, None] | (np.abs(dense) < tiny)[self.columns]
        np.add.at(bound, self.rows, np.abs(terms) * flushed)
        return total, bound + 2 * count * float(F32.limits.tiny)


def draw_places(
    rng: RandomState, shape: tuple[int, int], count: int, duplicates: bool, empty_rows: bool
) -> Array:
    """(entry, 2). With empty rows, the first, the last and every third one has no entry."""
    rows = used_rows(shape[0], empty_rows)
    distinct = (count + 1) // 2 if duplicates else count
    room = len(rows) * shape[1]
    flat = np.empty(0, np.int64)
    if 4 * distinct > room:
        flat = rng.permutation(room)[:distinct]
    while len(flat) < min(distinct, room):
        flat = np.union1d(flat, rng.randint(room, size=distinct - len(flat), dtype=np.int64))
    flat = np.concatenate([flat, rng.choice(flat, count - len(flat))]) if count else flat
    return np.stack([rows[flat // shape[1]], flat % shape[1]], axis=1)


def used_rows(m: int, empty_rows: bool) -> Array:
    rows = np.arange(m)
    return rows[(rows % 3 != 0) & (rows != m - 1)] if empty_rows else rows


def index_input(indices: Array, bits: int) -> Input:
    """Little-endian, with room behind for a kernel that takes them to be wider."""
    wide = np.zeros((len(indices), 2), "<u8")
    wide[:, 0] = indices
    raw = wide.view(np.uint8).reshape(len(indices), WIDEST_INDEX)[:, : bits // 8].ravel()
    return Input(raw, Placement((raw.size,), (1,), 0, len(indices) * WIDEST_INDEX + GUARD_UNIT))


def read_indices(buffer: bytes, count: int, bits: int) -> Array:
    """Reads the indices as a kernel would that keeps only the low 32 bits of each."""
    dtype = np.dtype(f"<u{min(bits // 8, 4)}")
    return np.ndarray((count,), dtype, buffer, strides=(bits // 8,)).astype(np.int64)
