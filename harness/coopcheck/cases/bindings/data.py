"""The contents of a whole shader's buffers, and numpy's values for its outputs."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array, Component
from coopcheck.base.expression import ExpressionError
from coopcheck.cases.bindings.keys import ShaderKeys, errors_in_buffer
from coopcheck.cases.bindings.tolerance import bound_of
from coopcheck.cases.bindings.values import as_stored, given, seen
from coopcheck.model.buffers import POISON, Input, Output, Placement
from coopcheck.numerics.formula import compute


@dataclass(frozen=True)
class Contents:
    name: str
    binding: int  # its place among the dispatch's buffers; in set 0 also its binding
    placement: Placement
    initial: Array | None  # as stored; None for an output that starts unwritten
    component: Component | None  # of an output
    expected: Array | None
    tolerance: float | None
    start: int | None = None  # in bytes, if it is a range of another's memory
    has_own_data: bool = True  # or else such a range starts with what the other has there
    shape: tuple[int, ...] = ()  # in values
    reference_eps: float = 0
    source: str = "numpy"  # of the expected values
    unjudged: Array | None = None  # a mask of those that are implementation-defined
    inherited_tolerance: float = 0  # for the rounding of earlier passes

    @property
    def size(self) -> int:
        stored = self.component or self.initial
        assert stored is not None
        return self.placement.size * stored.dtype.itemsize

    def contents(self, padding: int = POISON) -> bytes:
        return self.as_bytes(padding)

    def output(self, usual_tolerance: float) -> Output:
        assert self.component
        tolerance = max(usual_tolerance, self.inherited_tolerance) if self.component.is_float else 0
        tolerance = tolerance if self.tolerance is None else self.tolerance
        rest: dict[str, Any] = {"name": self.name, "buffer": self.binding}
        rest["initial"] = None if self.initial is None else self.as_bytes()
        if self.expected is None:
            return Output.unreferenced(self.component, self.placement, **rest)
        bound = bound_of(self.expected, tolerance) if tolerance else None
        rest |= {"accepts_nan": self.component.is_float, "is_guess": self.tolerance is None}
        rest["reference_eps"] = max(self.reference_eps, self.inherited_tolerance / 2)
        rest |= {"source": self.source, "ignored": self.unjudged}
        rest["unjudged"] = 0 if self.unjudged is None else int(self.unjudged.sum())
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


def contents_of(case: ShaderKeys, rng: RandomState, bindings: dict[str, int]) -> list[Contents]:
    """A formula for data may use the buffers before it, and a reference may use them all."""
    seed, arrays, found = rng.randint(2**31), dict[str, Array](), dict[str, Contents]()

    def add(name: str, stored: Array | None) -> None:
        buffer, placement = case.buffers[name], case.placement(name)
        found[name] = Contents(
            name,
            bindings[name],
            placement,
            None if stored is None else stored.reshape(placement.shape),
            COMPONENTS[buffer.type.lower()] if buffer.is_output else None,
            None,
            case.tolerance if buffer.tolerance is None else buffer.tolerance,
            case.start(name) if buffer.inside else None,
            has_own_data=not buffer.inside or buffer.data is not None,
            shape=case.shape(name),
        )

    for name, buffer in case.buffers.items():
        with errors_in_buffer(name):
            stored = _part_of(found.get(buffer.inside), case, name) if buffer.inside else None
            if buffer.data is not None or not (buffer.is_output or buffer.inside):
                stored = as_stored(
                    case, name, RandomState([seed, zlib.crc32(name.encode())]), arrays
                )
            if stored is not None:
                arrays[name] = seen(buffer, stored).reshape(case.shape(name))
            if buffer.shape:
                add(name, stored)

    for name, buffer in case.buffers.items():
        if (reference := buffer.reference) is None:
            continue
        with errors_in_buffer(name):
            if not buffer.shape:
                reference = np.atleast_1d(compute(str(reference), arrays, case.names()))
                shaped = msgspec.structs.replace(buffer, shape=reference.shape)
                case = msgspec.structs.replace(case, buffers=case.buffers | {name: shaped})
                add(name, None)
            values = given(case, name, reference, arrays).reshape(found[name].placement.shape)
            is_wide = values.dtype.kind in "iu" and values.itemsize == 8  # beyond float64
            with np.errstate(invalid="ignore"):
                expected = values if is_wide else values.astype(np.float64)
            found[name] = replace(found[name], expected=expected)
            if values.dtype.kind not in "iu" and not buffer.has_formula:
                found[name] = replace(found[name], reference_eps=_eps_of(reference, values))
    return [found[name] for name in case.buffers]


def _eps_of(reference: object, values: Array) -> float:
    """An array tells in which type it was computed. A file is taken to be in the output's."""
    dtype = reference.dtype if isinstance(reference, np.ndarray) else values.dtype
    return 0 if dtype.kind in "iub" else float(np.spacing(np.ones(1, dtype))[0])


def _part_of(host: Contents | None, case: ShaderKeys, name: str) -> Array:
    buffer, placement, start = case.buffers[name], case.placement(name), case.start(name)
    if not host:
        raise ExpressionError(f"give {buffer.inside} its `shape`")
    dtype = buffer.format().block if buffer.has_blocks else COMPONENTS[buffer.type.lower()].dtype
    if (end := start + placement.size * dtype.itemsize) > host.size:
        raise ExpressionError(f"it ends at byte {end:,} of {host.name}, which has {host.size:,}")
    if buffer.is_output and start % dtype.itemsize:
        raise ExpressionError(f"`at` must be a multiple of {dtype.itemsize}")
    return placement.view(host.as_bytes()[start:end], dtype)
