"""The numpy model of tensor addressing, vectorised over elements and over accesses.

It follows the address calculation of SPV_NV_tensor_addressing. An element's row and column give a
position in the slice, through the view if there is one. The position is split into coordinates,
which are offset, clamped, divided into blocks and multiplied by the strides. Every step is kept, so
that a report can show it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import DTypeLike

from coopcheck.base.components import Array
from coopcheck.numerics.addressing.access import NO_CLIP, Access, Axes, Clamp


class ElementState(IntEnum):
    READ = 0  # for a store: written
    CLAMP_VALUE = 1  # for a store: dropped
    CLIPPED = 2
    OUT_OF_BOUNDS = 3

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class AddressTrace:
    """Arrays are (access, row, column), and lists have one per layout axis.

    The last three mean something only where the state is READ.
    """

    state: Array
    in_clip: Array  # the position among the elements that take part
    position: Array  # in the flattened slice
    coordinate: list[Array]  # before clamping
    block_coord: list[Array]
    coord_in_block: list[Array]
    index: Array

    def select(self, which: Array | slice) -> "AddressTrace":
        """The trace of some of the accesses."""
        lists = (self.coordinate, self.block_coord, self.coord_in_block)
        x, block, within = ([array[which] for array in arrays] for arrays in lists)
        state, in_clip, position = (a[which] for a in (self.state, self.in_clip, self.position))
        return AddressTrace(state, in_clip, position, x, block, within, self.index[which])


def trace(accesses: Sequence[Access]) -> AddressTrace:
    """The accesses must share what a shader fixes: matrix size, ranks, clamp mode, permutation."""
    first = accesses[0]

    # The rules keep every live element within 32 bits, and narrow arrays halve the time.
    def per_axis(field: Callable[[Access], Axes], dtype: DTypeLike = np.uint32) -> list[Array]:
        values = np.array([field(access) for access in accesses], dtype)
        return list(values.T[:, :, None, None])  # each (access, 1, 1)

    # No view is the same as a view that changes nothing.
    rows, columns = np.indices(first.matrix, sparse=True)
    top, height, left, width = per_axis(lambda access: access.clip or NO_CLIP, np.int64)
    rows, columns = rows - top, columns - left
    live = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    row_starts = rows * np.minimum(first.matrix[1], width)
    position = in_clip = row_starts.astype(np.uint32) + columns.astype(np.uint32)
    if first.has_view:
        extents = per_axis(lambda access: access.view_extents)
        steps = per_axis(lambda access: access.view_steps)
        digits = _split(position, [extents[axis] for axis in first.view_order])
        position = _dot(digits, [steps[axis] for axis in first.view_order])

    in_slice = _split(position, per_axis(lambda access: access.slice_span))
    offsets = per_axis(lambda access: access.slice_offset, np.int32)
    coordinate = [x.view(np.int32) + offset for x, offset in zip(in_slice, offsets, strict=True)]

    outside = np.zeros_like(live)
    block_coord, coord_in_block = [], []
    dims, sizes = (
        per_axis(lambda access: access.dims, np.int32),
        per_axis(lambda access: access.block_size),
    )
    for x, dim, size in zip(coordinate, dims, sizes, strict=True):
        outside |= (x < 0) | (x >= dim)
        inside = _remap(x, dim, first.beyond_edge).view(np.uint32)
        block, within = (
            np.divmod(inside, size) if size.max() > 1 else (inside, np.zeros_like(inside))
        )
        block_coord.append(block)
        coord_in_block.append(within)

    beyond = {"undefined": ElementState.OUT_OF_BOUNDS, "constant": ElementState.CLAMP_VALUE}
    state = np.full(live.shape, ElementState.READ, np.uint8)
    state[outside] = beyond.get(first.beyond_edge, ElementState.READ)
    state[~live] = ElementState.CLIPPED
    index = _dot(block_coord, per_axis(lambda access: access.block_strides)).astype(np.int64)
    return AddressTrace(state, in_clip, position, coordinate, block_coord, coord_in_block, index)


def _split(position: Array, extents: list[Array]) -> list[Array]:
    """Like unravel_index, except that a position past the end wraps around."""
    digits = []
    for extent in reversed(extents):
        position, digit = np.divmod(position, extent)
        digits.append(digit)
    return digits[::-1]


def _dot(coordinates: list[Array], strides: list[Array]) -> Array:
    return np.asarray(sum(x * stride for x, stride in zip(coordinates, strides, strict=True)))


def _remap(x: Array, dim: Array, clamp: Clamp) -> Array:
    # The rules refuse a period of 0 wherever an element would use it.
    if clamp == "edge":
        x = np.clip(x, 0, dim - 1)
    elif clamp == "repeat":
        x = x % np.maximum(dim, 1)
    elif clamp == "mirror":
        period = np.maximum(2 * dim - 2, 1)
        phase = x % period
        x = np.minimum(phase, period - phase)
    return x
