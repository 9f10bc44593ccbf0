"""Checks that a layout reads a blocked matrix as it is stored, and finds setters that would."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeVar

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.numerics.addressing.access import Access, Axes
from coopcheck.numerics.addressing.model import ElementState, trace
from coopcheck.numerics.addressing.rules import broken_element_rule, broken_setter_rule

Order = Literal["row-major", "k-major"]
T = TypeVar("T")


@dataclass(frozen=True)
class Storage:
    """An m x k matrix in blocks along k. In k-major order, all rows of one K block come first."""

    m: int
    k: int
    block_values: int
    order: Order
    padding: int  # unused blocks at the end of each line

    def axes(self, along_m: T, along_k: T) -> tuple[T, T]:
        """The two values in the order of the tensor's axes, or back again."""
        return (along_k, along_m) if self.order == "k-major" else (along_m, along_k)

    @property
    def grid(self) -> tuple[int, int]:
        return self.axes(self.m, self.k // self.block_values)

    @property
    def pitch(self) -> int:
        return self.grid[1] + self.padding

    @property
    def block_steps(self) -> tuple[int, int]:
        """The distance in blocks to the next row, and to the next block along k."""
        return self.axes(self.pitch, 1)

    def locate(self, row: Array | int, column: Array | int) -> tuple[Array, Array]:
        """The block that holds an element, and its index in that block."""
        k_block, within = np.divmod(column, self.block_values)
        return row * self.block_steps[0] + k_block * self.block_steps[1], within

    def origin(self, row: int, column: int) -> dict[str, int | list[int] | str]:
        """Where an element of the loaded tiles comes from, as a report shows it."""
        if row >= self.m or column >= self.k:
            return {"state": str(ElementState.CLAMP_VALUE)}
        block, index = self.locate(row, column)
        return {"block": int(block), "index": int(index)}

    def coordinates(self, row: Array, column: Array) -> list[Array]:
        """What a callback should see of an element: blockCoords, coordInBlock, and the block."""
        k_block, within = np.divmod(column, self.block_values)
        block = self.locate(row, column)[0]
        return [*self.axes(row, k_block), *self.axes(0 * row, within), block]

    def layout(self, tile: tuple[int, int]) -> Access:
        """The layout that reads it, sliced to the first tile."""
        overhang = self.m % tile[0] or self.k % tile[1]
        return Access(
            matrix=tile,
            dims=self.axes(self.m, self.k),
            block=self.axes(1, self.block_values),
            strides=(self.pitch, 1) if self.padding else None,
            span=self.axes(*tile),
            clamp="constant" if overhang else "undefined",
            permute=(1, 0) if self.order == "k-major" else None,
        )


@dataclass(frozen=True)
class Misreading:
    reason: str
    legal: bool


def misreading(layout: Access, storage: Storage) -> Misreading | None:
    """Walks the layout over every tile of the matrix."""
    if reason := broken_setter_rule(layout):
        return Misreading(reason, legal=False)
    count, example = 0, ""
    for top, tiles in tile_rows(layout, storage):
        traced = trace(tiles)
        if reason := broken_element_rule(tiles, traced):
            return Misreading(f"in the tiles at row {top}, {reason}", legal=False)
        grid: Array = np.indices(traced.state.shape)  # tile, row and column of each element
        row, column = top + grid[1], grid[0] * layout.matrix[1] + grid[2]
        block, within = storage.locate(row, column)
        read, seen = (
            traced.state == ElementState.READ,
            traced.coord_in_block[0] + traced.coord_in_block[1],
        )
        stored = (row < storage.m) & (column < storage.k)
        wrong = (read != stored) | (read & ((traced.index != block) | (seen != within)))
        count += int(wrong.sum())
        if wrong.any() and not example:
            at = tuple(np.argwhere(wrong)[0])
            got = f"value {seen[at]} of block {traced.index[at]}" if read[at] else "nothing"
            due = f"value {within[at]} of block {block[at]}" if stored[at] else "outside the matrix"
            example = f"element ({row[at]}, {column[at]}) reads {got}, but is {due}"
    if not count:
        return None
    reason = f"the layout is legal, but misreads {count:,} elements of {storage.order} storage"
    return Misreading(f"{reason}: {example}", legal=True)


def suggest_fix(layout: Access, storage: Storage) -> list[str]:
    """GLSL for the fewest changed setters after which every element is right."""
    right = replace(storage.layout(layout.matrix), strides=(storage.pitch, 1))
    names = ("block", "dims", "permute", "block_after_dims", "strides", "span", "clamp")
    differing = [name for name in names if getattr(layout, name) != getattr(right, name)]
    for size in range(1, len(differing) + 1):
        for edits in combinations(differing, size):
            edited = replace(layout, **{name: getattr(right, name) for name in edits})
            if misreading(edited, storage) is None:
                return [_setter(name, right) for name in edits]
    return []


def tile_rows(layout: Access, storage: Storage) -> Iterator[tuple[int, list[Access]]]:
    """Yields each row of tiles: its first matrix row, and the layout sliced to each tile."""
    height, width = layout.matrix
    for top in range(0, storage.m, height):
        lefts = range(0, storage.k, width)
        yield top, [replace(layout, offset=storage.axes(top, left)) for left in lefts]


def _setter(name: str, access: Access) -> str:
    def listed(values: Axes) -> str:
        return ", ".join(map(str, values))

    clamp = f"gl_CooperativeMatrixClampMode{access.clamp.title()}NV"
    return {
        "block": f"setTensorLayoutBlockSizeNV(layout, {listed(access.block_size)})",
        "dims": f"setTensorLayoutDimensionNV(layout, {listed(access.dims)})",
        "permute": f"createTensorViewNV(2, false, {listed(access.view_order)})",
        "block_after_dims": "setTensorLayoutBlockSizeNV before setTensorLayoutDimensionNV",
        "strides": f"setTensorLayoutStrideNV(layout, {listed(access.block_strides)})",
        "span": "sliceTensorLayoutNV(layout, offset0, {}, offset1, {})".format(*access.slice_span),
        "clamp": f"createTensorLayoutNV(2, {clamp})",
    }[name]
