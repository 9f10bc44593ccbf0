"""The type in which an array goes into a buffer, where the case leaves that to the shader."""

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.expression import ExpressionError

# numpy makes these of any numbers, so they say nothing of the type that was meant.
_UNCHOSEN = ("f64", "s64", None)
_NAMES = {component.numpy_name: name for name, component in COMPONENTS.items()}


def type_for(array: Array, declared: str | None, is_reference: bool) -> str:
    """The shader's, if the numbers are meant; the array's own, if its bits are.

    `declared` is None for a block of mixed types. An input is not rounded to less than 32 bits
    without being asked, since the reference was made from the numbers as they are.
    """
    own = _NAMES.get(array.dtype.name)
    if own and own not in _UNCHOSEN and (declared is None or _is_bits(own, declared)):
        return own
    if declared is None:
        raise ExpressionError(
            f"the shader's block has several types, and {array.dtype} is none of them: "
            "give its bytes as uint8, its members by name, or a `type`"
        )
    wanted = COMPONENTS[declared]
    if own == declared or (wanted.is_float and (is_reference or wanted.dtype.itemsize >= 4)):
        return declared
    with np.errstate(all="ignore"):
        converted = array.astype(wanted.dtype)
        back = converted.astype(np.float64) if wanted.is_float else converted
        is_changed = (back != array) & (array == array)
    if is_changed.any():
        remedy = f"; round it first, with astype({wanted.dtype})" if wanted.is_float else ""
        value = array[is_changed].flat[0]
        raise ExpressionError(f"the shader has {declared}, which cannot hold {value}{remedy}")
    return declared


def _is_bits(own: str, declared: str) -> bool:
    """Blocks as bytes, halves packed into words, or bf16 kept in uint16."""
    given, wanted = COMPONENTS[own], COMPONENTS[declared]
    is_disguised = own == "u16" and wanted.dtype.itemsize == 2
    return own == "u8" or is_disguised or not wanted.is_float or given is wanted
