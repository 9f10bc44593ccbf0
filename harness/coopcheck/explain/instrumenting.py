"""Runs a variant of a shader that writes to a log, to learn what the interpreter does not keep."""

from collections.abc import Sequence

import numpy as np

from coopcheck.base.components import Array
from coopcheck.checking import interpretation
from coopcheck.checking.executions import Execution
from coopcheck.checking.localise.variant import Variant


def interpreted_log(
    variant: Variant, words: int, execution: Execution, workgroups: Sequence[int] | None = None
) -> Array:
    """The variant's log, in 32-bit words. By default the execution's own workgroups run.

    Raises RefusalError if the interpreter cannot execute the variant.
    """
    logging = variant.with_log(4 * words)
    settings: dict[str, object] = {"logs_accesses": False}
    if workgroups is not None:
        settings["workgroups"] = workgroups
    outcome = interpretation.again(execution, logging, **settings).outcome
    return np.frombuffer(outcome.buffers[logging.returned[-1]], np.uint32)
