"""How far apart two arrays of values are, when they may differ in type and in layout."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from coopcheck.base.components import COMPONENTS, Array

SKETCH = 32  # values that stand for an array in the search for its counterpart
# Rounding errors are spread out, and the largest is a few times the typical one. So a single
# element weighs as much as the whole array would with this many times less error.
PEAK_WEIGHT = 8
LARGEST_ORDINARY = 1e4  # A larger value may be a mask.
BLOCK = 1 << 15  # elements, which stay in the processor's cache

Rearrangement = Literal["same", "moved", "permuted"]


@dataclass(frozen=True)
class Values:
    """A binding's elements after a dispatch, and which of them the dispatch changed."""

    elements: Array
    changed: Array  # their indices, ascending
    is_float: bool


@dataclass(frozen=True)
class Alignment:
    """The elements of two bindings that are compared with each other, in float64."""

    indices: Array  # in the new binding
    old: Array
    new: Array


def guessed_scalar(data: Array, declared: set[str]) -> str:
    """The type of stored bytes, given the types through which they may have been stored.

    Programs often keep floats in buffers that are declared as integers.
    """
    if not declared <= COMPONENTS.keys():
        return "u8"  # A structure, such as a block of a quantized format.
    widest = max(sorted(declared), key=lambda name: COMPONENTS[name].dtype.itemsize, default="u32")
    width = COMPONENTS[widest].dtype.itemsize
    if width in (1, 8) or (len(declared) == 1 and COMPONENTS[widest].is_float):
        return widest
    words = data[: len(data) // 4 * 4]
    guesses = ("f16", "f32") if width == 4 else ("bf16", "f16")
    return next((name for name in guesses if _looks_like(words, name)), widest)


def _looks_like(data: Array, scalar: str) -> bool:
    """Real data spans a few orders of magnitude, and bits of another type span all of them."""
    values = as_float64(data.view(COMPONENTS[scalar].dtype))
    finite = np.abs(values[np.isfinite(values) & (values != 0)])
    if not finite.size or np.isnan(values).mean() > 0.01:
        return False
    if scalar == "f16" and np.count_nonzero(values[::2]) < 0.8 * np.count_nonzero(values[1::2]):
        return False  # The low halves of round numbers in f32.
    if scalar == "f16" and _spread(values[::2]) > 2 * _spread(values[1::2]) + 4:
        return False  # The low halves of other numbers in f32.
    low, middle, high = np.quantile(np.log2(finite), [0.1, 0.5, 0.9])
    smallest, widest = (-40, 40) if scalar == "f32" else (-13, 11)
    return bool(smallest < middle < -smallest and high - low < widest)


def _spread(values: Array) -> float:
    """How many powers of two the magnitudes span."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.log2(sizes.max() / np.quantile(sizes, 0.1))) if sizes.size else 0


def as_float64(elements: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return elements.astype(np.float64)


def sketch(elements: Array, is_changed: Array) -> tuple[Array, Array]:
    """The first few of an output's values, and quantiles of those that changed."""
    head, quantiles = np.zeros(SKETCH), np.zeros(SKETCH)
    if elements.size:
        head[: elements.size] = as_float64(elements[:SKETCH])
        stride = 1 + elements.size // 65521
        sample = np.sort(as_float64(elements[::stride][is_changed[::stride]]))
        quantiles = sample[((np.arange(SKETCH) + 0.5) / SKETCH * sample.size).astype(int)]
    return _tamed(head), _tamed(quantiles)


def _tamed(values: Array) -> Array:
    return np.clip(np.nan_to_num(values), -1e30, 1e30)


def aligned(old: Values, new: Values, shift: int = 0) -> Alignment:
    """All that either run changed, where the new binding's elements lie `shift` further on.

    What one run changed outside the other's binding is paired with a NaN.
    """
    ours, theirs = new.changed, old.changed + shift
    if ours.size == theirs.size and np.array_equal(ours, theirs):
        indices = ours
    else:
        both = np.sort(np.concatenate([ours, theirs]), kind="stable")
        indices = both[np.append(True, both[1:] != both[:-1])]
    return Alignment(indices, _at(old.elements, indices - shift), _at(new.elements, indices))


def _at(elements: Array, indices: Array) -> Array:
    if not indices.size or (indices[0] >= 0 and indices[-1] < elements.size):
        return as_float64(elements[indices])
    is_inside = (indices >= 0) & (indices < elements.size)
    found = np.full(indices.size, np.nan)
    found[is_inside] = as_float64(elements[indices[is_inside]])
    return found


def element_errors(old: Array, new: Array, is_float: bool = True) -> tuple[Array, float]:
    """Each difference as a share of its value plus a typical one; and the overall error.

    The overall error is the relative difference of the arrays as vectors, or the weighted error
    of the worst element if that is more. It lies between 0 and 2.
    """
    differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
    if not differs.any():
        return np.zeros(old.size), 0.0
    if not is_float:
        return differs.astype(np.float64), max(float(differs.mean()), 1 / PEAK_WEIGHT)
    is_finite = np.isfinite(old) & np.isfinite(new)
    old, new = (np.clip(np.where(is_finite, each, 0), -1e150, 1e150) for each in (old, new))
    sizes, gaps = np.maximum(np.abs(old), np.abs(new)), np.abs(new - old)
    is_usual = is_finite & (gaps > 0)  # A mask of -1e9 is equal in both, and sets no scale.
    if is_usual.any():
        is_usual = is_finite & (sizes <= sizes[is_usual].max())
    usual = sizes[is_usual]
    typical = float(np.sqrt(usual @ usual / max(1, usual.size))) or 1e-300
    errors = np.where(is_finite, gaps / (sizes + typical), differs)
    spread = float(np.sqrt(np.mean(np.square(gaps[is_usual] / typical)))) if usual.size else 0.0
    return errors, max(
        spread, float(errors.max()) / PEAK_WEIGHT, float(np.mean(differs & ~is_finite))
    )


def ordinary_error(old: Array, new: Array) -> float | None:
    """The overall error of `element_errors`, many times faster. None for unusual values.

    Most outputs are floats of ordinary size, and they may have millions of elements.
    """

    def blocks() -> Iterator[tuple[Array, Array]]:
        for start in range(0, old.size, BLOCK):
            first, second = (
                v[start : start + BLOCK].astype(np.float32, copy=False) for v in (old, new)
            )
            yield np.maximum(np.abs(first), np.abs(second)), np.abs(second - first)

    if max(old.itemsize, new.itemsize) > 4:
        return None
    size_squares = gap_squares = 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        for sizes, gaps in blocks():
            if not sizes.max() < LARGEST_ORDINARY:  # A NaN is not less either.
                return None
            size_squares += float(sizes @ sizes)
            gap_squares += float(gaps @ gaps)
    if (typical := (size_squares / old.size) ** 0.5) < 1 / LARGEST_ORDINARY:
        return None
    peak = max(float((gaps / (sizes + typical)).max()) for sizes, gaps in blocks())
    return max(float((gap_squares / size_squares) ** 0.5), peak / PEAK_WEIGHT)


def error_between(old: Values, new: Values, shift: int = 0) -> float:
    alignment = aligned(old, new, shift)
    return element_errors(alignment.old, alignment.new, old.is_float and new.is_float)[1]


def closest(
    old: Values, new: Values, enough: float, error: float | None = None
) -> tuple[float, Rearrangement]:
    """The error, and where the values lie. Other placements count only if they are close enough.

    `error` is that of the values as they lie, if the caller knows it already.
    """
    if error is None:
        error = error_between(old, new)
    if error <= enough or not (old.changed.size and new.changed.size):
        return error, "same"
    shift = int(new.changed[0] - old.changed[0])
    if shift and (moved := error_between(old, new, shift)) <= enough:
        return moved, "moved"
    is_float = old.is_float and new.is_float
    first, second = _stored_values(old), _stored_values(new)
    if not first.size or abs(first.size - second.size) > first.size // 200:
        return error, "same"
    if first.size == second.size and (packed := _overall(first, second, is_float)) <= enough:
        return packed, "moved"
    count = min(first.size, second.size)
    # Any two samples of one distribution are about 2 / sqrt(count) apart once they are sorted.
    near_enough = min(enough, max(1e-3, 0.5 / count**0.5))
    permuted = _overall(_sorted(first, count), _sorted(second, count), is_float)
    return (permuted, "permuted") if permuted <= near_enough else (error, "same")


def _stored_values(values: Values) -> Array:
    """Without zeros. One that is stored over a zero is no change, and padding is often zeros."""
    stored = values.elements[values.changed]
    with np.errstate(invalid="ignore"):
        fits_f32 = values.is_float and stored.itemsize <= 4
        stored = stored.astype(np.float32 if fits_f32 else np.float64, copy=False)
    return np.asarray(stored[stored != 0])


def _sorted(values: Array, count: int) -> Array:
    """That many of the values, evenly spaced in ascending order."""
    ordered = np.sort(values)
    if count == values.size:
        return ordered
    return np.asarray(ordered[np.linspace(0, values.size - 1, count).round().astype(int)])


def _overall(old: Array, new: Array, is_float: bool) -> float:
    if is_float and old.size > BLOCK and (error := ordinary_error(old, new)) is not None:
        return error
    return element_errors(as_float64(old), as_float64(new), is_float)[1]
