"""What a whole shader's buffers stand for. Only the search for a cause looks at it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from coopcheck.base.components import Array, Component
from coopcheck.model.buffers import Placement


class Blocks(Protocol):
    """A quantized format."""

    values: int
    block: np.dtype[Any]

    def decode(self, blocks: Array) -> Array: ...


@dataclass(frozen=True)
class NamedTensor:
    name: str
    buffer: int  # its place among the plan's buffers
    type: Component | Blocks
    shape: tuple[int, ...]  # in values
    placement: Placement  # in elements or blocks, from the start of that buffer
    formula: str = ""  # an output's reference, where it is one

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype if isinstance(self.type, Component) else self.type.block

    @property
    def per_item(self) -> int:
        """The values in one element or block."""
        return 1 if isinstance(self.type, Component) else self.type.values

    def decoded(self, items: Array) -> Array:
        """Returns an array with one more axis, for the values of each element or block."""
        with np.errstate(all="ignore"):
            if isinstance(self.type, Component):
                return items.astype(np.float64 if self.type.is_float else np.int64)[..., None]
            values = self.type.decode(np.ascontiguousarray(items).ravel())
            return values.astype(np.float64).reshape(*items.shape, -1)

    def values(self, buffers: Sequence[bytes]) -> Array:
        """Returns the values as a formula sees them."""
        return self.decoded(self.placement.view(buffers[self.buffer], self.dtype)).reshape(
            self.shape
        )

    def positions(self) -> Array:
        """Returns the index that each value would have if the whole buffer were decoded."""
        items = self.placement.view(np.arange(self.placement.size).tobytes(), np.dtype(int))
        return np.reshape(items[..., None] * self.per_item + np.arange(self.per_item), self.shape)


@dataclass(frozen=True)
class Meaning:
    tensors: Sequence[NamedTensor]
    sizes: Mapping[str, float]
