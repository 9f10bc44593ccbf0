"""The right terms, summed or scaled wrongly."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coopcheck.base.components import COMPONENTS, Array, Component
from coopcheck.model.jobs import Cause
from coopcheck.numerics.mistakes.wrong_output import WrongOutput

F16 = COMPONENTS["f16"]
MAX_REPLAYED = 2**27  # multiplications, one term at a time


def explain(scene: WrongOutput) -> Iterator[Cause]:
    yield from _scaling(scene)
    if scene.right.c.component.is_float:
        for accumulator in dict.fromkeys([scene.right.arithmetic.precision, F16]):
            yield from _overflow(scene, accumulator)
        yield from _f16_rounding(scene)
    else:
        yield from _integer_overflow(scene)


def _scaling(scene: WrongOutput) -> Iterator[Cause]:
    right = scene.right.arithmetic
    for wrong, text in (
        (replace(right, alpha=1), "alpha is ignored"),
        (replace(right, beta=0), "beta is ignored: the old C is not added"),
        (replace(right, beta=1), "beta is ignored: the old C is added as it is"),
        (replace(right, alpha=1, beta=0), "alpha and beta are ignored"),
        (replace(right, alpha=right.beta, beta=right.alpha), "alpha and beta are swapped"),
    ):
        if wrong != right and scene.fits(replace(scene.right, arithmetic=wrong)):
            yield Cause("scaling", text)


def _overflow(scene: WrongOutput, accumulator: Component) -> Iterator[Cause]:
    """The order of the sum is free, so an element that can overflow on its way may or may not."""
    right, largest = scene.right, float(accumulator.limits.max)
    lost = ~np.isfinite(scene.actual)
    if scene.outside.size or scene.unwritten.any() or not np.isinf(scene.actual).any():
        return
    inputs = scene.inputs(right, scene.observations[0], right.c.everything)
    summed = replace(right.arithmetic, precision=accumulator)
    due, slack, reach = summed.result(*inputs), summed.bound(*inputs), summed.reach(*inputs)
    # The terms of one sign add up to at most this.
    towards = (
        reach + np.where(np.isnan(scene.actual), -np.abs(due), np.sign(scene.actual) * due)
    ) / 2
    is_in_range = (np.abs(scene.actual) <= largest) & (np.abs(scene.actual - due) <= slack)
    if np.where(lost, towards + slack >= largest, is_in_range).all():
        at = np.unravel_index(np.isinf(scene.actual).argmax(), due.shape)
        spelt = ",.0f" if accumulator == F16 else ".3g"
        text = (
            f"accumulator overflow: sums in {accumulator.name} end at {largest:{spelt}}, which "
            f"gives {scene.actual[at]} where {due[at]:{spelt}} is right"
        )
        fix = "accumulate in f32" if accumulator == F16 else "scale the data down"
        yield Cause("accumulator-overflow", text, fix)


def _f16_rounding(scene: WrongOutput) -> Iterator[Cause]:
    right = scene.right
    if right.c.component == F16 or (scene.actual.astype(np.float16) != scene.actual).any():
        return
    if scene.fits(replace(right, stored_as=F16.dtype)):
        yield Cause("precision", "each result is rounded to f16")
    is_plain = (right.a.parts, right.arithmetic.alpha, right.arithmetic.beta) == (1, 1, 0)
    if is_plain and scene.actual.size * right.a.columns <= MAX_REPLAYED and not scene.outside.size:
        a, b, _ = scene.inputs(right, scene.observations[0], right.c.everything)
        corner = (slice(0, 1), slice(0, 4))
        for is_fused in (True, False):
            if all(
                (_summed_in_f16(a[part], b[part[0]], is_fused) == scene.actual[part]).all()
                for part in (corner, (slice(None),))
            ):
                yield Cause("precision", "the terms are summed in f16", "accumulate in f32")


def _summed_in_f16(a: Array, b: Array, is_fused: bool) -> Array:
    total = np.zeros((*a.shape[:2], b.shape[2], 1), np.float16)
    for i in range(a.shape[2]):
        term = a[:, :, i, None] * b[:, None, i]
        total = (total + (term if is_fused else term.astype(np.float16))).astype(np.float16)
    return total


def _integer_overflow(scene: WrongOutput) -> Iterator[Cause]:
    right = scene.right
    other = replace(right.arithmetic, saturate=not right.arithmetic.saturate)
    if scene.fits(replace(right, arithmetic=other)):
        how = "saturate, and should wrap" if other.saturate else "wrap, and should saturate"
        yield Cause("accumulator-overflow", f"accumulator overflow: sums {how}")
    for narrow in map(np.dtype, ("i2", "u2", "i1", "u1")):
        if scene.fits(replace(right, stored_as=narrow)):
            text = f"accumulator overflow: sums wrap at {8 * narrow.itemsize} bits"
            yield Cause("accumulator-overflow", text, "accumulate in 32 bits")
    other_sign = {"s8": COMPONENTS["u8"], "u8": COMPONENTS["s8"]}
    a, b = (replace(x, component=other_sign[x.component.name]) for x in (right.a, right.b))
    for misread in ([a], [b], [a, b]):
        if scene.fits(right.having(*misread)):
            who = " and ".join(x.name for x in misread)
            yield Cause("signedness", f"the elements of {who} are read with the wrong signedness")
