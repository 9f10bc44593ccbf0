"""The worst case of a long sum in f16 allows almost anything. These bounds are the likely ones."""

from dataclasses import replace

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.checking.bounds import disputed
from coopcheck.checking.executions import Execution
from coopcheck.checking.tolerances import unrounded
from coopcheck.model.outcome import Outcome, Written

# Devices have been measured at up to 1.5% of the root mean square, in llama.cpp's products.
OF_THE_TYPICAL = 0.25
OF_THE_VALUE = 2.0**-4
TIMES_OUR_ROUNDING = 32
FLUSHED = 16  # smallest normal numbers


def narrowed(reference: Execution, outcome: Outcome) -> Outcome | None:
    """The reference with bounds that no plausible rounding leaves, if this outcome does."""
    likely = _with_bounds(reference.outcome, None)
    if not disputed(likely, outcome):
        return None
    # Where sums cancel, the interpreter's own values are noise.
    likely = _with_bounds(reference.outcome, unrounded(reference).outcome)
    return likely if disputed(likely, outcome) else None


def _with_bounds(outcome: Outcome, ideal: Outcome | None) -> Outcome:
    written = {
        index: [_narrow(each, _rounding_error(each, ideal, index)) for each in stores]
        for index, stores in outcome.written.items()
    }
    return replace(outcome, written=written)


def _narrow(written: Written, rounding_error: float) -> Written:
    component = COMPONENTS[written.type]
    if not component.is_float:
        return written
    least = max(OF_THE_TYPICAL * _typical(written.values), TIMES_OUR_ROUNDING * rounding_error)
    likely = least + OF_THE_VALUE * np.abs(written.values) + FLUSHED * float(component.limits.tiny)
    is_open = np.isinf(written.bounds)
    return replace(written, bounds=np.where(is_open, np.inf, np.fmin(written.bounds, likely)))


def _rounding_error(written: Written, ideal: Outcome | None, index: int) -> float:
    if ideal is None or not COMPONENTS[written.type].is_float:
        return 0
    for other in (each for each in ideal.written.get(index, ()) if each.type == written.type):
        _, ours, theirs = np.intersect1d(written.offsets, other.offsets, True, True)
        with np.errstate(invalid="ignore"):
            return _typical(written.values[ours] - other.values[theirs])
    return np.inf


def _typical(values: Array) -> float:
    finite = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.mean(finite**2))) if finite.size else 0
