"""What A, B and C hold: drawn from the seed, or read from the author's files."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import Array
from coopcheck.base.errors import BadInputError, ParameterError
from coopcheck.numerics.arithmetic import Arithmetic
from coopcheck.numerics.array_files import as_elements, open_array
from coopcheck.numerics.operand import Operand
from coopcheck.numerics.product import EXACT_SUM, draw_left, draw_right

LARGE_SUM = 70_000  # just past f16
ROOM_FOR_ALPHA_AND_BETA = 8
CHAIN_TERMS, CHAIN_LARGEST = 2, 7  # so that eight products in a row stay exact in f16


@dataclass(frozen=True)
class Draw:
    """Values depend on the shapes and not on the storage, so that layouts can be compared."""

    rng: RandomState
    arithmetic: Arithmetic
    data: str
    chained: bool

    def left(self, a: Operand) -> Array:
        shape = (a.batches * a.parts * a.rows, a.columns)
        if self._is_large:
            flat = self._one_sign_per_row(shape, a)
        elif self.chained and self.data == "exact":
            flat = self._integers(shape, CHAIN_LARGEST).astype(a.component.dtype)
        else:
            exact = self.data == "exact"
            flat = draw_left(self.rng, *shape, a.component, self.arithmetic.precision, exact)
        return flat.reshape(a.batches, a.parts, a.rows, a.columns).transpose(0, 2, 3, 1)

    def right(self, left: Array, b: Operand) -> Array:
        shape = (b.rows, b.batches * b.parts * b.columns)
        if self._is_large:
            flat = self._one_sign_per_row(shape[::-1], b).T
        elif self.chained:
            kept = self.rng.random_sample(shape).argsort(axis=0) < CHAIN_TERMS // b.parts
            flat = (self._integers(shape, 1) * kept).astype(b.component.dtype)
        else:
            is_scaled = (self.arithmetic.alpha, self.arithmetic.beta) != (1, 0)
            share = 1 / b.parts / (ROOM_FOR_ALPHA_AND_BETA if is_scaled else 1)
            rows = left.transpose(0, 3, 1, 2).reshape(-1, b.rows)
            flat = draw_right(
                self.rng,
                rows,
                shape[1],
                b.component,
                self.arithmetic.precision,
                share if self.data == "exact" else None,
            )
        return flat.reshape(b.rows, b.batches, b.parts, b.columns).transpose(1, 0, 3, 2)

    def addend(self, c: Operand) -> Array:
        component = c.component
        if not self.arithmetic.beta:
            return np.zeros((1, 1, 1, 1), component.dtype)
        if component.is_float and self.data == "random":
            values = self.rng.standard_normal(c.shape)
        elif component.is_float or not self._is_large:
            values = self._integers(c.shape, min(63, EXACT_SUM.get(component.name, 2**23) // 32))
        else:  # at every distance from both ends of the range, so that some sums cross them
            limits = np.iinfo(component.dtype)
            distance = (2 ** self.rng.uniform(0, 31, c.shape)).astype(np.int64)
            is_high = self.rng.randint(2, size=c.shape)
            values = np.where(is_high, limits.max - distance, limits.min + distance)
        return values.astype(component.dtype)

    @property
    def _is_large(self) -> bool:
        # If all of an element's terms have one sign, it saturates alike however K is cut up.
        return self.data == "large" or self.arithmetic.saturate

    def _one_sign_per_row(self, shape: tuple[int, int], operand: Operand) -> Array:
        component = operand.component
        if component.is_float:
            typical = min(isqrt(LARGE_SUM // shape[1]), int(component.limits.max) // 2)
            low, high = typical // 2 + 1, typical * 3 // 2 + 1
        else:
            low, high = 1, np.iinfo(component.dtype).max
        signs = self._integers((shape[0], 1), 1) if component.dtype.kind != "u" else 1
        return np.asarray(self.rng.randint(low, high + 1, shape) * signs).astype(component.dtype)

    def _integers(self, shape: tuple[int, ...], largest: int) -> Array:
        values = self.rng.randint(-largest, largest, shape)
        return np.where(values < 0, values, values + 1)


def check_file(path: str, operand: Operand, transposed: bool) -> None:
    """A file has the stored matrix, a batch of them, or in one axis the memory that holds them."""
    shape, key = open_array(path).shape, f"{operand.name.lower()}_file"
    stored = (operand.rows, operand.columns)[:: -1 if transposed else 1]
    if len(shape) == 1 and not operand.is_bytewise:
        if shape[0] < (needed := _as_memory(operand).extent):
            cause = f"{path} has {shape[0]:,} elements, and this storage reads {needed:,}"
            raise ParameterError(key, cause)
    elif shape not in (stored, (operand.batches, *stored)):
        batched = f" or {(operand.batches, *stored)}" if operand.batches > 1 else ""
        raise ParameterError(key, f"{path} has the shape {shape}, not {stored}{batched}")


def read_file(path: str, operand: Operand, transposed: bool) -> Array:
    try:
        check_file(path, operand, transposed)  # only now is an index function's extent known
    except ParameterError as error:
        raise BadInputError(f"{error.key}: {error.cause}") from error
    array = open_array(path)
    if array.ndim == 1:
        memory = _as_memory(operand)
        elements = as_elements(array[: memory.extent], operand.component, path, operand.parts)
        return np.asarray(elements[memory.positions(memory.everything)[..., 0]])
    values = as_elements(array, operand.component, path, operand.parts)
    values = np.broadcast_to(values.swapaxes(-2, -3) if transposed else values, operand.shape)
    if (operand.settled(values) != values).any():
        raise BadInputError(
            f"{path}: elements of {operand.name} that share a place in memory differ"
        )
    return values


def _as_memory(operand: Operand) -> Operand:
    """Counted in whole real or complex numbers, from the first element."""
    pitch, batch_stride = operand.pitch // operand.step, operand.batch_stride // operand.step
    return replace(operand, parts=1, offset=0, step=1, pitch=pitch, batch_stride=batch_stride)
