"""Layouts and views as their setters leave them. None stands for a value that is not known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from coopcheck.numerics.addressing.access import NO_CLIP
from coopcheck.spirv.module import Place

Known = tuple[int | None, ...]


@dataclass(frozen=True)
class KnownLayout:
    block: Known
    dims: Known
    span: Known
    offset: Known  # unsigned
    block_at_dims: Known  # the block size from which the default strides were derived
    strides: Known | None = None  # unless they are the default ones
    # Where each was last set.
    block_place: Place | None = None
    dims_place: Place | None = None
    span_place: Place | None = None
    strides_place: Place | None = None
    block_after_dims: bool = False

    @classmethod
    def created(cls, rank: int) -> "KnownLayout":
        zeros, ones = (0,) * rank, (1,) * rank
        return cls(block=ones, dims=zeros, span=zeros, offset=zeros, block_at_dims=ones)

    def after(self, op: str, values: Known, place: Place) -> "KnownLayout":
        if op == "OpTensorLayoutSetBlockSizeNV":
            is_late = bool(self.dims_place)
            return replace(self, block=values, block_place=place, block_after_dims=is_late)
        if op == "OpTensorLayoutSetDimensionNV":
            zeros = (0,) * len(values)
            places = (self.block_place, place, place)
            return KnownLayout(self.block, values, values, zeros, self.block, None, *places)
        if op == "OpTensorLayoutSetStrideNV":
            return replace(self, strides=values, strides_place=place)
        if op == "OpTensorLayoutSliceNV":
            pairs = zip(self.offset, values[::2], strict=True)
            offset = tuple(None if a is None or b is None else (a + b) % 2**32 for a, b in pairs)
            return replace(self, offset=offset, span=values[1::2], span_place=place)
        return self  # no rule concerns the clamp value


@dataclass(frozen=True)
class KnownView:
    dims: Known
    strides: Known | None = None
    clip: Known = NO_CLIP
    dims_place: Place | None = None

    def after(self, op: str, values: Known, place: Place) -> "KnownView":
        if op == "OpTensorViewSetDimensionNV":
            return KnownView(values, None, self.clip, place)
        if op == "OpTensorViewSetStrideNV":
            return replace(self, strides=values)
        return replace(self, clip=values)


def certain(values: Sequence[int | None]) -> tuple[int, ...] | None:
    known = tuple(value for value in values if value is not None)
    return known if len(known) == len(values) else None


def blocks_along(dim: int | None, size: int | None) -> int | None:
    return -(-dim // size) if dim is not None and size else None


class _Unknown:
    def __repr__(self) -> str:
        return "?"


def shown(values: Known) -> tuple[object, ...]:
    return tuple(_Unknown() if value is None else value for value in values)
