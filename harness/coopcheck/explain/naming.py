"""Sets of a tensor's elements or blocks, in words."""

import numpy as np

from coopcheck.base.components import Array
from coopcheck.model.meaning import NamedTensor
from coopcheck.numerics.mistakes.wording import members


def indexed(tensor: NamedTensor, flat: int) -> str:
    return f"{tensor.name}{[int(each) for each in np.unravel_index(flat, tensor.shape)]}"


def field_at(tensor: NamedTensor, byte: int) -> str:
    """Of a block. An element has none."""
    names = tensor.dtype.names or ()
    ends = np.cumsum([tensor.dtype[name].itemsize for name in names])
    return (*names, "")[np.searchsorted(ends, byte, "right")]


def items_of(tensor: NamedTensor) -> Array:
    """Where each element or block lies in the buffer."""
    return np.asarray(tensor.positions()[..., :: tensor.per_item] // tensor.per_item)


def items_named(tensor: NamedTensor, items: Array) -> str:
    """Such as "a (row 3, columns 0 to 63)", from positions in the buffer."""
    mask = np.isin(items_of(tensor), items)
    padding = len(items) - int(mask.sum())
    if not mask.any():
        return f"the padding around {tensor.name}"
    if mask.sum() == 1 and tensor.per_item == 1 and not padding:
        return indexed(tensor, int(mask.argmax()))
    last = "block" if tensor.per_item > 1 else "column" if mask.ndim > 1 else "element"
    nouns = [*["batch"] * mask.ndim, "row", last][-mask.ndim :]
    along = [mask.any(axis=tuple(np.delete(range(mask.ndim), i))) for i in range(mask.ndim)]
    parts = [members(noun, each) for noun, each in zip(nouns, along, strict=True) if len(each) > 1]
    if padding:
        parts.append(f"{padding:,} of the padding")
    return f"{tensor.name} ({', '.join(parts)})" if parts else tensor.name
