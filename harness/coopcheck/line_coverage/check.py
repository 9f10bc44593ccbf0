"""What a worker does with a case whose lines are to be counted."""

from coopcheck.line_coverage.counts import with_line_counts
from coopcheck.model.case import Case
from coopcheck.model.jobs import Executor
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result


def check_and_count(
    is_exact: bool, case: Case, seed: int, device: Executor, options: CheckOptions
) -> Result:
    """A `CaseCheck`, once `is_exact` is given. Only --coverage counts lines of built-in cases."""
    # Only a worker needs these, and they are slow to import.
    from coopcheck.line_coverage.measure import count_lines
    from coopcheck.runner import pipeline

    checked = pipeline.examine(case, seed, device, options)
    if not is_exact and (case.is_built_in or checked.result.is_failure):
        return checked.result
    executions = (*checked.earlier, *checked.executions)
    return with_line_counts(checked.result, count_lines(executions, is_exact))
