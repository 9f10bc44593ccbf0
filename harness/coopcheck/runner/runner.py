"""Checks cases on one device, in worker processes, so that a driver's crash ends only its case."""

import dataclasses
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

from msgspec.structs import replace

from coopcheck.base.cpus import usable_cpus
from coopcheck.base.workers.feed import Feed
from coopcheck.base.workers.phases import LOCATING
from coopcheck.base.workers.pool import Loss, run_tasks
from coopcheck.base.workers.process import Launch, Worker
from coopcheck.checking.conclusion import concluded
from coopcheck.engines.vulkan.session import Announce, Session, Setup, open_session
from coopcheck.engines.vulkan.survey import Target
from coopcheck.model.case import Case
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.evidence import Evidence
from coopcheck.model.jobs import Missing
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result
from coopcheck.model.verdict import PathName, Verdict
from coopcheck.spirv.reader import READING, crashed_on

# Most of a run is the driver's compiler, on one core for each worker.
DEFAULT_WORKERS = min(16, os.cpu_count() or 1)
# The workers' interpreters together get this many threads for each CPU. With one, a large dispatch
# would be left alone on its CPU at the end. With many more, each worker needs far more memory.
THREADS_PER_CPU = 4

# What a worker does with a case, given the seed, the device and the options. It has to be
# picklable. One that wraps `pipeline.check` may return a subclass of Result, to bring more back.
CaseCheck = Callable[[Case, int, Session, CheckOptions], Result]


def check_case(case: Case, seed: int, session: Session, options: CheckOptions) -> Result:
    from coopcheck.runner import pipeline  # only a worker needs it, and it is slow to import

    return pipeline.check(case, seed, session, options)


@dataclass(frozen=True)
class Runner:
    """Its generators yield in order of completion. Closing one ends every worker."""

    target: Target
    seed: int = 0
    repeat: int = 1
    workers: int = DEFAULT_WORKERS
    timeout: float = 60
    starting: Callable[[Case, bool], None] = lambda case, alone: None
    check_options: CheckOptions = CheckOptions()  # noqa: RUF009 (immutable)
    spare: list[Worker] | None = None  # workers that outlive one call
    check: CaseCheck = check_case

    def run(self, cases: Sequence[Case] | Feed[Case], alone: bool = False) -> Generator[Result]:
        """`alone` runs one case at a time, each in a new process."""
        workers = 1 if alone else self.workers
        busy_workers = workers if isinstance(cases, Feed) else min(workers, len(cases))
        outcomes = run_tasks(
            _CheckInWorker(
                self.check, self.target.setup, self.seed, self.repeat, self.check_options
            ),
            cases,
            _sharing_cpus(self.target.launch, busy_workers),
            workers,
            self.timeout,
            fresh=alone,
            starting=lambda case: self.starting(case, alone),
            spare=self.spare,
            is_slow=lambda case: case.parameters.is_slow,
            is_heavy=lambda case: case.parameters.is_heavy,
        )
        with closing(outcomes):
            for case, outcome in outcomes:
                if not isinstance(outcome, Loss):
                    yield outcome
                elif outcome.is_out_of_memory and alone:
                    yield _too_large(case, outcome)
                elif outcome.is_out_of_memory:  # the other workers get nothing new meanwhile
                    yield from self.run([case], alone=True)
                elif outcome.label == READING:
                    raise crashed_on(str(case.parameters.shader), outcome.cause, READING)
                elif outcome.label == LOCATING:  # only a variant of the shader crashed
                    yield from self._without_locating().run([case])
                else:
                    yield lost(Result.of(case), outcome)

    def confirm(self, cases: Sequence[Case], results: dict[str, Result]) -> Generator[Result]:
        """Repeats each crash and hang alone, and yields its result again: as it was, or as flaky.

        A neighbour's fault can take a shared GPU down, so the first time does not prove much.
        """
        ended = [c for c in cases if results[c.id].phase and not results[c.id].as_expected]
        with closing(self._without_locating().run(ended, alone=True)) as repeats:
            for again in repeats:
                yield compared_with_repeat(results[again.id], again, "on a fresh device")

    def _without_locating(self) -> "Runner":
        return dataclasses.replace(self, check_options=replace(self.check_options, localise=False))


def _sharing_cpus(launch: Launch, workers: int) -> Launch:
    """A number of threads that the user has set stays as it is."""
    if workers <= THREADS_PER_CPU or os.getenv("COOPCHECK_THREADS"):
        return launch
    threads = max(1, THREADS_PER_CPU * usable_cpus() // workers)
    environment = {"COOPCHECK_THREADS": str(threads), **launch.environment}
    return dataclasses.replace(launch, environment=environment)


def lost(blank: Result, loss: Loss) -> Result:
    """The result of a case whose worker crashed or hung."""
    result = replace(
        blank, diagnosis=Diagnosis(str(loss)), phase=loss.phase, stopped_in=loss.label or None
    )
    return concluded(result, Evidence(ending="timeout" if loss.timed_out else "crash"))


def _too_large(case: Case, loss: Loss) -> Result:
    """The host's lack of memory says nothing about the shader or the driver."""
    reason = f"this machine ran out of memory twice while checking it: {loss}"
    missing = (Missing(PathName.INTERPRETER, reason),)
    result = Result.of(case, missing=missing, diagnosis=Diagnosis(f"Not checked: {reason}."))
    return concluded(result, Evidence(has_run=True, is_refused=True))


def compared_with_repeat(first: Result, again: Result, where: str) -> Result:
    """`where` completes the words "A repeat"."""
    # Two runs may differ in their bits if the interpreter has found both within its bounds.
    is_settled = PathName.INTERPRETER in first.paths and first.verdict != Verdict.DRIVER_FAULT
    if first.verdict == again.verdict:
        if is_settled or first.output_hashes == again.output_hashes:
            return first
        outcome = "gave other bits"
    else:
        outcome = f"gave {again.verdict} after {first.verdict}"
    shown = again if again.is_failure and not first.is_failure else first
    diagnosis = shown.diagnosis or Diagnosis("")
    summary = f"A repeat {where} {outcome}. {diagnosis.summary}".strip()
    shown = replace(shown, diagnosis=replace(diagnosis, summary=summary))
    return concluded(shown, replace(shown.evidence, runs_differ=True))


@dataclass(frozen=True)
class _CheckInWorker:
    check: CaseCheck
    setup: Setup
    seed: int
    repeat: int
    options: CheckOptions

    def __call__(self, announce: Announce, case: Case) -> Result:
        session = open_session(self.setup, announce)
        unlocated = replace(self.options, localise=False)
        # Locating compiles dozens of variants, which is not worth it for a known fault.
        is_known = case.is_known_fault_of(session.info)
        result = self.check(case, self.seed, session, unlocated if is_known else self.options)
        for _ in range(1, self.repeat):
            if result.verdict == Verdict.FLAKY:
                break
            again = self.check(case, self.seed, session, unlocated)
            result = compared_with_repeat(result, again, "on the same bytes")
        return result
