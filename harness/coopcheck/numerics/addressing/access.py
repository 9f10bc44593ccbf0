"""One tensor load or store, described by the arguments that GLSL's setters would take."""

from math import prod
from typing import Literal, get_args

from msgspec import Struct

Axes = tuple[int, ...]
Clamp = Literal["undefined", "constant", "edge", "repeat", "mirror"]
CLAMP_MODES: tuple[Clamp, ...] = get_args(Clamp)  # in the order of the extension's numbers

MAX_RANK = 5
U32_MAX = 2**32 - 1
NO_CLIP = (0, U32_MAX, 0, U32_MAX)


def packed_strides(extents: Axes) -> Axes:
    return tuple(prod(extents[axis + 1 :]) for axis in range(len(extents)))


class Access(Struct, frozen=True, kw_only=True):
    """A field is None if its setter is not called."""

    matrix: tuple[int, int]
    dims: Axes
    block: Axes | None = None
    block_after_dims: bool = False
    strides: Axes | None = None
    offset: Axes | None = None
    span: Axes | None = None
    clamp: Clamp = "undefined"
    permute: Axes | None = None
    view_dims: Axes | None = None
    view_strides: Axes | None = None
    clip: tuple[int, int, int, int] | None = None  # row, rows, column, columns
    store: bool = False

    @property
    def beyond_edge(self) -> Clamp:
        """What happens out of range. Under every mode but undefined, a store is dropped."""
        return "constant" if self.store and self.clamp != "undefined" else self.clamp

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def block_size(self) -> Axes:
        return self.block or (1,) * self.rank

    @property
    def grid(self) -> Axes:
        """The number of blocks on each axis."""
        return tuple(-(-dim // size) for dim, size in zip(self.dims, self.block_size, strict=True))

    @property
    def block_strides(self) -> Axes:
        # Setting the dimensions derives the strides from the block size held at that moment.
        return self.strides or packed_strides(self.dims if self.block_after_dims else self.grid)

    @property
    def extent(self) -> int:
        """How many stride units the whole tensor covers."""
        if 0 in self.grid:
            return 0
        return 1 + sum((g - 1) * s for g, s in zip(self.grid, self.block_strides, strict=True))

    @property
    def slice_offset(self) -> Axes:
        return self.offset or (0,) * self.rank

    @property
    def slice_span(self) -> Axes:
        return self.span or self.dims

    @property
    def has_view(self) -> bool:
        return any((self.permute, self.view_dims, self.view_strides, self.clip))

    @property
    def view_extents(self) -> Axes:
        return self.view_dims or self.slice_span

    @property
    def view_steps(self) -> Axes:
        # A view without dimensions ignores its strides.
        return (self.view_dims and self.view_strides) or packed_strides(self.view_extents)

    @property
    def view_order(self) -> Axes:
        return self.permute or tuple(range(len(self.view_extents)))
