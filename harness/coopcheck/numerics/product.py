"""Operands of a matrix product, and its reference. docs/internals/judging.md has the bounds."""

from collections.abc import Callable
from math import isqrt

import numpy as np
from numpy.random import RandomState
from numpy.typing import DTypeLike

from coopcheck.base.components import Array, Component
from coopcheck.numerics.blocks_of_rows import LARGE, for_blocks_of_rows

LARGE_PRODUCT = 2**30  # multiplications
LARGEST_EXACT_VALUE = 63
# Sums of integers up to this magnitude are exact. f32 keeps a bit in hand for matrix units that
# align their addends before adding.
EXACT_SUM = {"bf16": 2**8, "f16": 2**11, "f32": 2**23}
# With more terms than this, the bound for random data would be as large as the results.
RANDOM_TERMS = {"bf16": 2**2, "f16": 2**5, "f32": 2**18}


def draw_left(
    rng: RandomState, m: int, k: int, element: Component, accumulator: Component, exact: bool
) -> Array:
    if not (element.is_float and exact):
        return _realistic(rng, (m, k), element)
    largest = max(1, isqrt(EXACT_SUM[accumulator.name] // k))
    return _nonzero_integers(rng, (m, k), largest, element)


def draw_right(
    rng: RandomState,
    left: Array,
    n: int,
    element: Component,
    accumulator: Component,
    quantum: float | None,
) -> Array:
    """A partner for `left`. Given the quantum of its values, one that makes every sum exact."""
    shape = (left.shape[1], n)
    if not element.is_float:
        return _realistic(rng, shape, element)
    if quantum is None:
        return _thinned(rng, _realistic(rng, shape, element), RANDOM_TERMS[accumulator.name])
    room = EXACT_SUM[accumulator.name] * quantum
    magnitudes = converted(left, np.float32, np.abs)
    largest = int(room // (magnitudes.sum(axis=1, dtype=np.float64).max() or 1))
    right = _nonzero_integers(rng, shape, max(1, largest), element)
    return right if largest else _thinned(rng, right, max(1, int(room // float(magnitudes.max()))))


def product(left: Array, right: Array) -> Array:
    """Multiplies in float64. That is exact for exact data, and far inside the bound otherwise."""
    if left.size * right.shape[-1] < LARGE_PRODUCT or left.ndim > 2:
        result: Array = left.astype(np.float64) @ right.astype(np.float64)
        return result
    result, wide = np.empty((len(left), right.shape[1])), converted(right, np.float64)

    def multiply(rows: slice) -> None:
        np.matmul(left[rows].astype(np.float64), wide, out=result[rows])

    for_blocks_of_rows(multiply, len(left), is_large=True)
    return result


def slack(step: float) -> float:
    """How far a matrix unit may be from an exact sum whose terms are multiples of `step`.

    Vulkan leaves a unit's precision open, and AMD's RDNA3 is off in the last bits even on small
    integers. With this much, a term that is dropped or doubled is still three times too far.
    """
    return step / 4


def converted(values: Array, dtype: DTypeLike, how: Callable[[Array], Array] = np.asarray) -> Array:
    result = np.empty(values.shape, dtype)

    def convert(rows: slice) -> None:
        result[rows] = how(values[rows])

    for_blocks_of_rows(convert, len(values), values.size >= LARGE)
    return result


def product_bound(left: Array, right: Array, accumulator: Component) -> Array:
    """Holds for any order of summation, and for truncation as well as rounding."""
    limits = accumulator.limits
    terms = np.count_nonzero(right, axis=-2, keepdims=True)
    growth = (1 + float(limits.eps)) ** (terms + 2) - 1
    bound = product(np.abs(left), np.abs(right))
    bound *= growth
    bound += 2 * terms * float(limits.tiny)
    return bound


def decoded_product_bound(decoded: Array, right: Array, accumulator: Component) -> Array:
    """Bounds the error of a product whose left operand is first rounded to f16."""
    bound = product_bound(decoded, right, accumulator)
    bound += product(f16_rounding_bound(decoded), np.abs(right))
    return bound


def f16_rounding_bound(values: Array) -> Array:
    """Bounds one f32 rounding, and then a conversion that may truncate and flush subnormals."""
    magnitude = np.abs(values.astype(np.float64))
    flushed = magnitude < float(np.finfo(np.float16).tiny)
    return np.where(flushed, np.maximum(magnitude, 2.0**-24), magnitude * (2.0**-10 + 2.0**-22))


def _realistic(rng: RandomState, shape: tuple[int, int], element: Component) -> Array:
    if not element.is_float:
        raw = rng.bytes(shape[0] * shape[1] * element.dtype.itemsize)
        return np.frombuffer(raw, element.dtype).reshape(shape)
    values = rng.standard_normal(shape)
    # Never subnormal: a device may flush those.
    smallest = float(element.limits.tiny)
    return converted(
        values, element.dtype, lambda x: np.copysign(np.maximum(np.abs(x), smallest), x)
    )


def _nonzero_integers(
    rng: RandomState, shape: tuple[int, int], largest: int, element: Component
) -> Array:
    """Avoids zeros, so that every term that is dropped or doubled shows."""
    largest = min(largest, LARGEST_EXACT_VALUE, 2 ** (element.limits.nmant + 1))
    choices = np.r_[1 : largest + 1, -largest:0].astype(element.dtype)  # faster than converting
    return converted(
        rng.randint(-largest, largest, shape, dtype=np.int8), element.dtype, choices.take
    )


def _thinned(rng: RandomState, right: Array, terms: int) -> Array:
    """Keeps this many terms in each column. Adding zero is exact, so K may be any size."""
    if len(right) <= terms:
        return right
    keep = rng.random_sample(right.shape).argsort(axis=0) < terms
    return np.where(keep, right, right.dtype.type(0))
