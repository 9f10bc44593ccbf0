"""The contents of a whole shader's buffers, and numpy's values for its outputs."""

import zlib
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import RandomState

from harness.base.components import COMPONENTS, Array, Component
from harness.base.expression import ExpressionError, evaluate
from harness.kinds.mounting.tolerance import bound_of
from harness.kinds.shader import WholeShader, is_file
from harness.model.buffers import POISON, Input, Output, Placement
from harness.model.kind import ParameterError
from harness.numerics.array_files import open_array
from harness.numerics.formats import FORMATS
from harness.numerics.formula import compute

EXACT_LIMIT = 4  # of whole numbers, so that sums of their products need no rounding
DRAWN = ("exact", "random")


@dataclass(frozen=True)
class Contents:
    name: str
    binding: int  # its place among the dispatch's buffers; in set 0 also its binding
    placement: Placement
    initial: Array | None  # as stored; None for an output that starts unwritten
    component: Component | None  # of an output
    expected: Array | None
    tolerance: float | None

    @property
    def size(self) -> int:
        stored = self.component or self.initial
        assert stored is not None
        return self.placement.size * stored.dtype.itemsize

    def contents(self, padding: int = POISON) -> bytes:
        return self.as_bytes(padding)

    def output(self, usual_tolerance: float) -> Output:
        assert self.component
        tolerance = usual_tolerance * self.component.is_float
        tolerance = tolerance if self.tolerance is None else self.tolerance
        rest: dict[str, Any] = {"name": self.name, "buffer": self.binding}
        rest["initial"] = None if self.initial is None else self.as_bytes()
        if self.expected is None:
            return Output.unreferenced(self.component, self.placement, **rest)
        bound = bound_of(self.expected, tolerance) if tolerance else None
        rest |= {"takes_nan": True, "is_guess": self.tolerance is None}
        return Output(self.component, self.placement, self.expected, bound, **rest)

    def as_bytes(self, padding: int = POISON) -> bytes:
        if not self.component:
            assert self.initial is not None
            return Input(self.initial, self.placement).contents(padding)
        buffer = bytearray(
            np.full(self.placement.size, self.component.sentinel, self.component.bits)
        )
        if self.initial is not None:
            self.placement.view(buffer, self.initial.dtype)[...] = self.initial
        return bytes(buffer)


def contents_of(case: WholeShader, rng: RandomState, bindings: dict[str, int]) -> list[Contents]:
    """A formula for data may use the buffers before it, and a reference may use them all."""
    seed, arrays, stored, found = rng.randint(2**31), dict[str, Array](), {}, []
    name = ""
    try:
        for name, buffer in case.buffers.items():
            if buffer.data is not None or not buffer.is_output:
                own = RandomState([seed, zlib.crc32(name.encode())])
                stored[name], arrays[name] = _initial(case, name, own, arrays)
        for name, buffer in case.buffers.items():
            placement, expected = case.placement(name), None
            component = COMPONENTS[buffer.type.lower()] if buffer.is_output else None
            if component and buffer.reference is not None:
                values = _given(case, name, buffer.reference, component.dtype, arrays)
                expected = values.astype(np.float64).reshape(placement.shape)
            initial = stored[name].reshape(placement.shape) if name in stored else None
            tolerance = case.tolerance if buffer.tolerance is None else buffer.tolerance
            found.append(
                Contents(name, bindings[name], placement, initial, component, expected, tolerance)
            )
    except ExpressionError as error:
        raise ParameterError("buffers", f"{name}: {error}") from error
    return found


def _initial(
    case: WholeShader, name: str, rng: RandomState, arrays: dict[str, Array]
) -> tuple[Array, Array]:
    """As stored, and as formulas see it."""
    buffer, shape = case.buffers[name], case.shape(name)
    data = "exact" if buffer.data is None else buffer.data
    drawn = data.lower() if isinstance(data, str) and data.lower() in DRAWN else None
    if buffer.type.lower() not in COMPONENTS:
        format = FORMATS[buffer.type.lower()]
        count = prod(shape) // format.values
        if drawn:
            blocks = format.draw(rng, count, exact=drawn == "exact")
        elif is_file(data):
            raw = _read(Path(str(data)), np.dtype(np.uint8), count * format.block.itemsize)
            blocks = np.ascontiguousarray(raw, np.uint8).ravel().view(format.block)
        else:
            raise ExpressionError('blocks are "exact", "random", or a file of their bytes')
        return blocks, format.decode(blocks).astype(np.float64).reshape(shape)

    component = COMPONENTS[buffer.type.lower()]
    if drawn:
        values = _draw(rng, component, shape, drawn == "exact").astype(component.dtype)
    else:
        values = _given(case, name, data, component.dtype, arrays)
    return values, values.astype(np.float64 if component.is_float else np.int64)


def _draw(rng: RandomState, component: Component, shape: tuple[int, ...], is_exact: bool) -> Array:
    if component.is_float and not is_exact:
        return rng.uniform(-1, 1, shape)
    most = EXACT_LIMIT if is_exact else 127
    return rng.randint(0 if component.dtype.kind == "u" else -most, most + 1, shape)


def _given(
    case: WholeShader,
    name: str,
    source: str | tuple[int | float | str, ...],
    dtype: np.dtype[np.generic],
    arrays: dict[str, Array],
) -> Array:
    shape, sizes = case.shape(name), case.names()
    if isinstance(source, tuple):
        values = np.array([evaluate(each, sizes) for each in source], np.float64)
    elif is_file(source):
        values = _read(Path(source), dtype, prod(shape))
    else:
        values = compute(source, arrays, sizes)
    if values.ndim == 1 and values.size == prod(shape):
        values = values.reshape(shape)
    try:
        with np.errstate(all="ignore"):
            return np.broadcast_to(values, shape).astype(dtype)
    except ValueError as error:
        raise ExpressionError(f"{source!r:.80} has shape {values.shape}, not {shape}") from error


def _read(path: Path, dtype: np.dtype[np.generic], count: int) -> Array:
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
