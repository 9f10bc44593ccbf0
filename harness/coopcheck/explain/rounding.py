"""Names rounding, an overflow or a NaN as the cause of a miss, where the formula is right."""

import numpy as np

from coopcheck.base.components import Array
from coopcheck.checking.bounds import stored_in
from coopcheck.checking.executions import Execution
from coopcheck.checking.tolerances import is_right_unrounded
from coopcheck.model.buffers import Output
from coopcheck.model.finding import Finding
from coopcheck.model.jobs import Cause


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
    is_right = is_right_unrounded(output, reference)
    if made and np.isnan(stored.values[wrong]).all() and not is_right[wrong].any():
        return Cause(made.rule, f"at {_place(made)}, {made.message}", is_replayed=False)
    known = stored.is_written[wrong] | (not reference.is_sampled)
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
