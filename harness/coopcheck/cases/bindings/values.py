"""The values of one buffer: drawn, computed, or read from a file."""

from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array, Component
from coopcheck.base.expression import ExpressionError, evaluate
from coopcheck.cases.bindings.buffer import Buffer, is_file, tensor_in
from coopcheck.cases.bindings.keys import ShaderKeys
from coopcheck.numerics.array_files import open_array
from coopcheck.numerics.formats import Format
from coopcheck.numerics.formula import compute

EXACT_LIMIT = 4  # of whole numbers, so that sums of their products need no rounding
DRAWN = ("exact", "random")
LARGEST = 2.0**14  # in a drawn block of the author's own format


def as_stored(case: ShaderKeys, name: str, rng: RandomState, arrays: dict[str, Array]) -> Array:
    """The elements or blocks with which a buffer starts."""
    buffer, shape = case.buffers[name], case.shape(name)
    data = "exact" if buffer.data is None else buffer.data
    drawn = data.lower() if isinstance(data, str) and data.lower() in DRAWN else None
    if not buffer.has_blocks:
        if not drawn:
            return given(case, name, data, arrays)
        component = COMPONENTS[buffer.type.lower()]
        return _draw(rng, component, shape, drawn == "exact").astype(component.dtype)

    format = buffer.format()
    count = prod(shape) // format.values
    if drawn:
        return _draw_blocks(format, rng, count, drawn == "exact")
    if tensor := tensor_in(data):
        raw = _corner(*tensor, buffer, shape)
    elif isinstance(data, np.ndarray):
        raw = np.ascontiguousarray(data).view(np.uint8)
    elif is_file(data):
        raw = _read(Path(str(data)), np.dtype(np.uint8), count * format.block.itemsize)
    else:
        raise ExpressionError('blocks are "exact", "random", a GGUF tensor or a file of bytes')
    if raw.size != (due := count * format.block.itemsize):
        raise ExpressionError(f"it has {raw.size:,} bytes, and {count:,} blocks have {due:,}")
    return np.ascontiguousarray(raw, np.uint8).ravel().view(format.block)


def seen(buffer: Buffer, stored: Array) -> Array:
    """Returns the buffer's values as a formula sees them."""
    with np.errstate(all="ignore"):
        if buffer.has_blocks:
            return buffer.format().decode(stored.ravel()).astype(np.float64)
        if stored.dtype.kind in "iu":
            return stored if stored.itemsize == 8 else stored.astype(np.int64)
        return stored.astype(np.float64)


def given(case: ShaderKeys, name: str, source: object, arrays: dict[str, Array]) -> Array:
    """Data or a reference, in the buffer's shape and type."""
    buffer, shape, sizes = case.buffers[name], case.shape(name), case.names()
    dtype = COMPONENTS[buffer.type.lower()].dtype
    if isinstance(source, np.ndarray):
        values = source.ravel() if source.size == prod(shape) else source
    elif isinstance(source, tuple):
        numbers = [evaluate(each, sizes) for each in source]
        if dtype.kind in "iu" and all(isinstance(each, int) for each in numbers):
            values = np.array([each % 2**64 for each in numbers], np.uint64)
        else:
            values = np.array(numbers, np.float64)
    elif tensor := tensor_in(source):
        values = _corner(*tensor, buffer, shape).view(dtype).ravel()
    elif is_file(source):
        values = _read(Path(str(source)), dtype, prod(shape))
    else:
        values = compute(str(source), arrays, sizes)
    if values.ndim == 1 and values.size == prod(shape):
        values = values.reshape(shape)
    try:
        with np.errstate(all="ignore"):
            return np.broadcast_to(values, shape).astype(dtype)
    except ValueError as error:
        what = "the array" if isinstance(source, np.ndarray) else f"{source!r:.80}"
        raise ExpressionError(f"{what} has shape {values.shape}, not {shape}") from error


def _draw(rng: RandomState, component: Component, shape: tuple[int, ...], is_exact: bool) -> Array:
    if component.is_float and not is_exact:
        return rng.uniform(-1, 1, shape)
    most = EXACT_LIMIT if is_exact else 127
    return rng.randint(0 if component.dtype.kind == "u" else -most, most + 1, shape)


def _draw_blocks(format: Format, rng: RandomState, count: int, is_exact: bool) -> Array:
    blocks = format.draw(rng, count, is_exact)
    if not format.is_custom:
        return blocks
    for _ in range(200):  # its scales may not be known, and then they are any bits
        with np.errstate(all="ignore"):
            unfit = ~(np.abs(format.decode(blocks)) <= LARGEST).all(axis=1)
        if not unfit.any():
            return blocks
        blocks[unfit] = format.draw(rng, int(unfit.sum()), is_exact)
    raise ExpressionError("random bytes hardly ever decode to finite values; give a file as `data`")


def _corner(file: str, name: str, buffer: Buffer, shape: tuple[int, ...]) -> Array:
    """The bytes of a tensor's first rows and columns."""
    from coopcheck.numerics.gguf_file import find_tensor

    tensor, (values, size) = find_tensor(Path(file), name), buffer.unit()
    if tensor.buffer_type.lower() != buffer.type.lower():
        raise ExpressionError(f"{name} is {tensor.buffer_type}, not {buffer.type}")
    rows, count = prod(shape[:-1]), prod(shape)
    raw = np.memmap(file, np.uint8, "r", tensor.offset, (tensor.size,))
    if rows <= prod(tensor.shape[:-1]) and shape[-1] <= tensor.shape[-1]:
        return np.array(
            raw.reshape(prod(tensor.shape[:-1]), -1)[:rows, : shape[-1] // values * size]
        )
    if count > prod(tensor.shape):
        raise ExpressionError(f"{name} has shape {tensor.shape}, which is less than {shape}")
    return np.array(raw[: count // values * size])


def _read(path: Path, dtype: np.dtype[Any], count: int) -> Array:
    try:
        is_raw = path.suffix.lower() == ".bin"
        values: Array = np.memmap(path, dtype, "r") if is_raw else open_array(str(path))
    except (OSError, ValueError) as error:
        raise ExpressionError(f"cannot read {path}: {error}") from error
    if values.dtype.kind == "c":
        raise ExpressionError(f"{path} holds complex numbers; give their parts an axis")
    if values.size != count:
        raise ExpressionError(f"{path} has {values.size:,} values, and {count:,} are needed")
    return np.array(values)
