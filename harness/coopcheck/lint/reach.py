"""Computes where in its slice each element of a matrix lands, with the numpy model."""

from functools import lru_cache

from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.lint.layouts import KnownLayout, KnownView, certain
from coopcheck.numerics.addressing.access import U32_MAX, Access
from coopcheck.numerics.addressing.model import ElementState, trace
from coopcheck.spirv.matrices import Transfer

MAX_ELEMENTS = 2**18


def slice_of(transfer: Transfer, layout: KnownLayout, view: KnownView | None) -> Access | None:
    """The access to a tensor that is just the slice. None if that is not wholly known."""
    tensor, matrix, span = transfer.tensor, transfer.matrix, certain(layout.span)
    assert tensor
    if not span or 0 in span or matrix.rows * matrix.columns > MAX_ELEMENTS:
        return None
    access = Access(matrix=(matrix.rows, matrix.columns), dims=(1,) * len(span), span=span)
    if view:
        if not (clip := certain(view.clip)):
            return None
        access = replace(access, permute=tensor.permute, clip=clip)
    if view and tensor.view_has_dims:
        dims, strides = certain(view.dims), certain(view.strides or ())
        if not dims or 0 in dims or strides is None:
            return None
        access = replace(access, view_dims=dims, view_strides=strides or None)
    return None if view and max(access.view_steps) > U32_MAX else access


@lru_cache(maxsize=64)
def landing(access: Access) -> tuple[Array, list[Array]]:
    """The elements that take part, numbered row by row, and their coordinates on each axis."""
    traced = trace([access])
    live = traced.state[0] != ElementState.CLIPPED
    rows, columns = live.nonzero()
    return rows * access.matrix[1] + columns, [x[0][live].astype("i8") for x in traced.coordinate]


@lru_cache(maxsize=256)
def farthest(access: Access) -> tuple[int, ...] | None:
    """The largest coordinate on each axis; the smallest is 0. None if all is clipped."""
    elements, coordinates = landing(access)
    return tuple(int(x.max()) for x in coordinates) if elements.size else None
