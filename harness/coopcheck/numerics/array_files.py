"""The author's own inputs, from .npy files."""

import warnings

import numpy as np

from coopcheck.base.components import Array, Component
from coopcheck.base.errors import BadInputError


def open_array(path: str) -> Array:
    """Reads only the header, so that a wrong shape is refused at once."""
    try:
        with warnings.catch_warnings(action="ignore"):
            array: Array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # the header goes through Python's own parser, which raises anything
        raise BadInputError(f"{path}: not a .npy file of numbers: {error}") from error
    if array.dtype.kind not in "biufc":
        raise BadInputError(
            f"{path}: holds {array.dtype}, not numbers; save bf16 and fp8 as float32"
        )
    return array


def as_elements(array: Array, component: Component, path: str, parts: int = 1) -> Array:
    """Rounds floats to the type, and requires integers to fit. Adds a last axis for the parts."""
    if parts == 1 and array.dtype.kind == "c":
        raise BadInputError(f"{path}: holds complex numbers, and the case is real")
    wide = np.stack([array.real, array.imag][:parts], axis=-1).astype(np.float64)
    with np.errstate(all="ignore"):
        values = wide.astype(component.dtype)
    back = values.astype(np.float64)
    unfit = ~np.isfinite(back) if component.is_float else back != wide
    if unfit.any():
        at = tuple(np.argwhere(unfit)[0][:-1].tolist())
        raise BadInputError(
            f"{path}: element {at} is {array[at]}, which is not a finite {component.name}"
        )
    return values
