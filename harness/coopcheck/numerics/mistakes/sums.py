"""Mistakes in which a kernel takes the right terms, but sums or scales them wrongly."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coopcheck.base.components import COMPONENTS, Array, Component
from coopcheck.model.jobs import Cause
from coopcheck.numerics.mistakes.wrong_output import WrongOutput

F16 = COMPONENTS["f16"]
MAX_REPLAYED = 2**27  # multiplications, one term at a time


def explain(observed: WrongOutput) -> Iterator[Cause]:
    yield from _scaling(observed)
    if observed.right.c.component.is_float:
        for accumulator in dict.fromkeys([observed.right.arithmetic.precision, F16]):
            yield from _overflow(observed, accumulator)
        yield from _f16_rounding(observed)
    else:
        yield from _integer_overflow(observed)


def _scaling(observed: WrongOutput) -> Iterator[Cause]:
    right = observed.right.arithmetic
    for wrong, text in (
        (replace(right, alpha=1), "alpha is ignored"),
        (replace(right, beta=0), "beta is ignored: the old C is not added"),
        (replace(right, beta=1), "beta is ignored: the old C is added as it is"),
        (replace(right, alpha=1, beta=0), "alpha and beta are ignored"),
        (replace(right, alpha=right.beta, beta=right.alpha), "alpha and beta are swapped"),
    ):
        if wrong != right and observed.fits(replace(observed.right, arithmetic=wrong)):
            yield Cause("scaling", text)


def _overflow(observed: WrongOutput, accumulator: Component) -> Iterator[Cause]:
    """A sum may be taken in any order, so an element that could overflow need not do so."""
    right, largest = observed.right, float(accumulator.limits.max)
    lost = ~np.isfinite(observed.actual)
    if observed.outside.size or observed.unwritten.any() or not np.isinf(observed.actual).any():
        return
    inputs = observed.inputs(right, observed.observations[0], right.c.everything)
    summed = replace(right.arithmetic, precision=accumulator)
    due, slack, reach = summed.result(*inputs), summed.bound(*inputs), summed.reach(*inputs)
    # The terms of one sign add up to at most this.
    towards = (
        reach + np.where(np.isnan(observed.actual), -np.abs(due), np.sign(observed.actual) * due)
    ) / 2
    is_in_range = (np.abs(observed.actual) <= largest) & (np.abs(observed.actual - due) <= slack)
    if np.where(lost, towards + slack >= largest, is_in_range).all():
        at = np.unravel_index(np.isinf(observed.actual).argmax(), due.shape)
        spelt = ",.0f" if accumulator == F16 else ".3g"
        text = (
            f"accumulator overflow: sums in {accumulator.name} end at {largest:{spelt}}, which "
            f"gives {observed.actual[at]} where {due[at]:{spelt}} is right"
        )
        fix = "accumulate in f32" if accumulator == F16 else "scale the data down"
        yield Cause("accumulator-overflow", text, fix)


def _f16_rounding(observed: WrongOutput) -> Iterator[Cause]:
    right = observed.right
    if right.c.component == F16 or (observed.actual.astype(np.float16) != observed.actual).any():
        return
    if observed.fits(replace(right, stored_as=F16.dtype)):
        yield Cause("precision", "each result is rounded to f16")
    is_plain = (right.a.parts, right.arithmetic.alpha, right.arithmetic.beta) == (1, 1, 0)
    if (
        is_plain
        and observed.actual.size * right.a.columns <= MAX_REPLAYED
        and not observed.outside.size
    ):
        a, b, _ = observed.inputs(right, observed.observations[0], right.c.everything)
        corner = (slice(0, 1), slice(0, 4))
        for is_fused in (True, False):
            if all(
                (_summed_in_f16(a[part], b[part[0]], is_fused) == observed.actual[part]).all()
                for part in (corner, (slice(None),))
            ):
                yield Cause("precision", "the terms are summed in f16", "accumulate in f32")


def _summed_in_f16(a: Array, b: Array, is_fused: bool) -> Array:
    total = np.zeros((*a.shape[:2], b.shape[2], 1), np.float16)
    for i in range(a.shape[2]):
        term = a[:, :, i, None] * b[:, None, i]
        total = (total + (term if is_fused else term.astype(np.float16))).astype(np.float16)
    return total


def _integer_overflow(observed: WrongOutput) -> Iterator[Cause]:
    right = observed.right
    other = replace(right.arithmetic, saturate=not right.arithmetic.saturate)
    if observed.fits(replace(right, arithmetic=other)):
        how = "saturate, and should wrap" if other.saturate else "wrap, and should saturate"
        yield Cause("accumulator-overflow", f"accumulator overflow: sums {how}")
    for narrow in map(np.dtype, ("i2", "u2", "i1", "u1")):
        if observed.fits(replace(right, stored_as=narrow)):
            text = f"accumulator overflow: sums wrap at {8 * narrow.itemsize} bits"
            yield Cause("accumulator-overflow", text, "accumulate in 32 bits")
    other_sign = {"s8": COMPONENTS["u8"], "u8": COMPONENTS["s8"]}
    a, b = (replace(x, component=other_sign[x.component.name]) for x in (right.a, right.b))
    for misread in ([a], [b], [a, b]):
        if observed.fits(right.having(*misread)):
            who = " and ".join(x.name for x in misread)
            yield Cause("signedness", f"the elements of {who} are read with the wrong signedness")
