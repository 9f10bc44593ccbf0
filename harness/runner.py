"""Checks cases on one device, in worker processes."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial

from harness.casefile.case import Case
from harness.check import check
from harness.device.session import Announce, Setup, open_session
from harness.diagnosis import Diagnosis
from harness.result import Result
from harness.toolchain.survey import Target
from harness.workers.pool import Loss, run_tasks

# Drivers serialise much of pipeline creation: beyond four, more workers gain little.
DEFAULT_WORKERS = min(4, os.cpu_count() or 1)
DEFAULT_TIMEOUT = 60.0


def run_cases(
    cases: Sequence[Case],
    target: Target,
    *,
    seed: int = 0,
    workers: int = DEFAULT_WORKERS,
    timeout: float = DEFAULT_TIMEOUT,
) -> Generator[Result]:
    """Yields in order of completion. Closing the generator ends every worker."""
    task = partial(_check_in_worker, target.setup, seed)
    with closing(run_tasks(task, cases, target.launch, workers, timeout)) as outcomes:
        for case, outcome in outcomes:
            if isinstance(outcome, Loss):
                diagnosis = Diagnosis(str(outcome))
                outcome = Result.of(case, outcome.verdict, phase=outcome.phase, diagnosis=diagnosis)
            yield outcome


def _check_in_worker(setup: Setup, seed: int, announce: Announce, case: Case) -> Result:
    return check(case, seed, open_session(setup, announce))
