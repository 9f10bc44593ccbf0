"""Checks cases on one device, in worker processes."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial

from msgspec.structs import replace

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
    run_invalid: bool = False,
    workers: int = DEFAULT_WORKERS,
    timeout: float = DEFAULT_TIMEOUT,
) -> Generator[Result]:
    """Yields in order of completion. Closing the generator ends every worker."""
    task = partial(_check_in_worker, target.setup, seed, run_invalid)
    with closing(run_tasks(task, cases, target.launch, workers, timeout)) as outcomes:
        for case, outcome in outcomes:
            yield lost(Result.of(case), outcome) if isinstance(outcome, Loss) else outcome


def lost(blank: Result, loss: Loss) -> Result:
    return replace(blank, verdict=loss.verdict, phase=loss.phase, diagnosis=Diagnosis(str(loss)))


def _check_in_worker(
    setup: Setup, seed: int, run_invalid: bool, announce: Announce, case: Case
) -> Result:
    return check(case, seed, open_session(setup, announce), run_invalid)
