"""Where each element of a matrix comes from: as a picture, step by step, or as nested lists."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from coopcheck.base.components import Array
from coopcheck.numerics.addressing.access import Access
from coopcheck.numerics.addressing.model import AddressTrace, ElementState
from coopcheck.reports.terminal import table

SHOWN = 32  # rows or columns; beyond that, the middle is left out
MARKS = {ElementState.CLAMP_VALUE: "F", ElementState.CLIPPED: ".", ElementState.OUT_OF_BOUNDS: "!"}


def picture(access: Access, traced: AddressTrace) -> Iterator[str]:
    blocked = max(access.block_size) > 1
    yield (
        f"dims {access.dims}, block size {access.block_size}, strides {access.block_strides}, "
        f"offset {access.slice_offset}, span {access.slice_span}"
    )
    if not access.clip and prod(access.slice_span) != prod(access.matrix):
        yield (
            f"Note: the span has {prod(access.slice_span):,} elements, and the matrix "
            f"{prod(access.matrix):,}." + ("" if access.span else " To take a tile, give --span.")
        )
    meanings = {
        ElementState.CLAMP_VALUE: "dropped" if access.store else "the clamp value",
        ElementState.CLIPPED: "clipped",
        ElementState.OUT_OF_BOUNDS: "out of bounds",
    }
    legend = [f"{MARKS[state]} {text}" for state, text in meanings.items() if state in traced.state]
    yield "; ".join(["Each cell: " + ("block:value in it" if blocked else "index"), *legend])

    def cell(row: int, column: int) -> str:
        at = (0, row, column)
        if traced.state[at] != ElementState.READ:
            return MARKS[ElementState(traced.state[at])]
        spanned = zip(traced.coord_in_block, access.block_size, strict=True)
        within = ",".join(str(x[at]) for x, size in spanned if size > 1)
        return f"{traced.index[at]}:{within}" if blocked else str(traced.index[at])

    rows, columns = map(_shown, access.matrix)
    lines = [["", *("..." if c is None else f"c{c}" for c in columns)]]
    for r in rows:
        cells = ("..." if r is None or c is None else cell(r, c) for c in columns)
        lines.append(["..." if r is None else f"r{r}", *cells])
    yield from table(lines)


def steps(access: Access, traced: AddressTrace, row: int, column: int) -> Iterator[str]:
    at = (0, row, column)

    def per_axis(arrays: list[Array]) -> tuple[int, ...]:
        return tuple(int(array[at]) for array in arrays)

    state, x = ElementState(traced.state[at]), per_axis(traced.coordinate)
    lines = [("matrix element", f"({row}, {column}) of {access.matrix[0]}x{access.matrix[1]}")]
    if state == ElementState.CLIPPED:
        lines.append(("clip", f"outside {access.clip}: the element is left as it was"))
        yield from table(lines, left=2)
        return
    if access.has_view:
        order = tuple(access.view_extents[axis] for axis in access.view_order)
        view_steps = tuple(access.view_steps[axis] for axis in access.view_order)
        lines.append(("position in the clip", f"{traced.in_clip[at]}"))
        digits = tuple(map(int, np.unravel_index(int(traced.in_clip[at]) % prod(order), order)))
        lines.append(("view coordinate", f"{digits} of {order}, with steps {view_steps}"))
    in_slice = tuple(a - b for a, b in zip(x, access.slice_offset, strict=True))
    lines += [
        ("position in the slice", f"{traced.position[at]}"),
        ("slice coordinate", f"{in_slice} of span {access.slice_span}"),
        ("tensor coordinate", f"{x} of dims {access.dims}, after offset {access.slice_offset}"),
    ]
    if state == ElementState.READ:
        block, within = per_axis(traced.block_coord), per_axis(traced.coord_in_block)
        clamped = tuple(b * s + w for b, s, w in zip(block, access.block_size, within, strict=True))
        terms = " + ".join(f"{b} * {s}" for b, s in zip(block, access.block_strides, strict=True))
        lines += [(f"after {access.clamp}", f"{clamped}")] if clamped != x else []
        lines += [
            ("blockCoords", f"{block} for block size {access.block_size}"),
            ("coordInBlock", f"{within}"),
            ("index", f"{terms} = {traced.index[at]}"),
        ]
    else:
        lines.append(("outside the tensor", f"{state}, so no address"))
    yield from table(lines, left=2)


def as_lists(traced: AddressTrace) -> dict[str, Any]:
    read = (traced.state[0] == ElementState.READ).tolist()

    def where_read(values: Array) -> list[list[Any]]:
        rows = zip(values.tolist(), read, strict=True)
        return [[v if ok else None for v, ok in zip(*row, strict=True)] for row in rows]

    return {
        "index": where_read(traced.index[0]),
        "block_coord": where_read(np.stack(traced.block_coord, axis=3)[0]),
        "coord_in_block": where_read(np.stack(traced.coord_in_block, axis=3)[0]),
        "state": np.array([str(state) for state in ElementState])[traced.state[0]].tolist(),
    }


def _shown(size: int) -> list[int | None]:
    return [*range(size)] if size <= SHOWN else [*range(12), None, *range(size - 4, size)]
