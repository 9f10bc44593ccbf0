"""Tells a miss that rounding explains from a mistake, by interpreting the shader without any."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from coopcheck.base.components import Array
from coopcheck.checking import interpretation
from coopcheck.checking.bounds import Stored, stored_in
from coopcheck.checking.executions import Execution, PlanRun
from coopcheck.model.buffers import Output
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Cause
from coopcheck.numerics.compare import compare

CONSTANTS = 2.0**-20  # relative; a shader's constants are rounded before it runs


def allow_for_rounding(output: Output, failed: Sequence[Execution], plan_run: PlanRun) -> Output:
    """Where the shader's arithmetic is right in itself, the specification sets the tolerance."""
    reference = failed[0].reference or failed[0]
    if not reference.is_interpreted or plan_run.errors or output.tolerance is None:
        return output
    stored = stored_in(output, reference.outcome, reference.index_of(output))
    with np.errstate(invalid="ignore"):
        needed = stored.bounds + np.abs(stored.values - output.expected)
    is_allowed = _right_unrounded(output, reference) & np.isfinite(needed)
    wider = replace(
        output, tolerance=np.where(is_allowed, np.fmax(output.tolerance, needed), output.tolerance)
    )
    if all(compare(wider, execution.bytes_of(output)).agrees for execution in failed):
        text = f"{output.name} is far from its reference, but only by rounding that is allowed"
        fix = ("state a `tolerance` to make this a failure",)
        plan_run.note(Finding(rule="precision", level=Level.WARNING, message=text, fix=fix))
    return wider


def rounding_cause(output: Output, wrong: Array, execution: Execution) -> Cause | None:
    reference = execution.reference or execution
    if not (reference.is_interpreted and output.component.is_float and wrong.any()):
        return None
    stored = stored_in(output, reference.outcome, reference.index_of(output))
    made = next((each for each in reference.outcome.findings if each.rule == "non-finite"), None)
    with np.errstate(invalid="ignore"):
        slack = stored.bounds + (0 if output.tolerance is None else output.tolerance)
        slack += 2 * float(output.component.limits.eps) * np.abs(output.expected)
        is_too_far = np.isfinite(stored.values) & (np.abs(stored.values - output.expected) > slack)
    if (is_too_far & stored.is_written)[wrong].any():
        return None
    is_right = _right_unrounded(output, reference)
    if made and np.isnan(stored.values[wrong]).all() and not is_right[wrong].any():
        return Cause(made.rule, f"at {_place(made)}, {made.message}", is_replayed=False)
    known = stored.is_written[wrong] | (reference.outcome.sampled is None)
    if not (known.any() and is_right[wrong][known].all()):
        return None
    overflow = next((each for each in reference.outcome.findings if each.rule == "overflow"), None)
    if overflow:
        text = f"overflow at {_place(overflow)}: {overflow.message}; in float64 the shader is right"
        return Cause(
            "overflow", text, "compute in a wider type, or scale the data", is_replayed=False
        )
    with np.errstate(invalid="ignore"):
        actual = output.read(execution.bytes_of(output)).astype(np.float64)
        worst = np.nanmax(np.abs(actual - output.expected)[wrong], initial=0)
    text = (
        f"precision: in float64 the shader is right, and rounding that the specification allows "
        f"puts it off by up to {worst:.3g}"
    )
    return Cause(
        "precision", text, "compute in a wider type, or raise the tolerance", is_replayed=False
    )


def _place(found: Finding) -> str:
    return f"{found.file}:{found.line}" if found.line else f"instruction {found.instruction}"


def _right_unrounded(output: Output, reference: Execution) -> Array:
    ideal: Stored = stored_in(output, unrounded(reference).outcome, reference.index_of(output))
    limits, size = output.component.limits, np.abs(output.expected)
    # The reference has been rounded to the output's type.
    least = size * max(CONSTANTS, float(limits.eps)) + float(limits.smallest_subnormal)
    tolerance = least if output.tolerance is None else np.fmax(least, output.tolerance)
    with np.errstate(invalid="ignore"):
        return np.asarray(ideal.is_written & (np.abs(ideal.values - output.expected) <= tolerance))


@lru_cache(maxsize=1)
def unrounded(reference: Execution) -> Execution:
    return interpretation.again(reference, unrounded=True)
