"""Warnings about other devices, and better fixes for findings. None of it changes a verdict."""

from coopcheck.checking.executions import Execution, PlanRun
from coopcheck.explain.advice.inner_overflow import inner_overflows
from coopcheck.explain.advice.matrix_types import unknown_matrix_types
from coopcheck.explain.advice.unused_axes import with_unused_axes
from coopcheck.model.capabilities import DeviceInfo


def add_to(run: PlanRun, execution: Execution, device: DeviceInfo) -> None:
    """Amends the run's findings, given one of its executions on the interpreter."""
    if not execution.job.has_users_code:
        return
    if not run.plan.recording:  # the device of a capture has accepted these types
        run.note(*unknown_matrix_types(execution.dispatch, device))
    run.note(*inner_overflows(execution))
    run.findings[:] = with_unused_axes(run.findings, execution)
