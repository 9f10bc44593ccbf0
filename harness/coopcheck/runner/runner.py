"""Checks cases on one device, in worker processes, and tells flaky failures from steady ones."""

import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from coopcheck.base.workers.feed import Feed
from coopcheck.base.workers.pool import Loss, run_tasks
from coopcheck.base.workers.process import Worker
from coopcheck.cases.sweeps.groups import sweep_of
from coopcheck.checking.testimony import LOCATING
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.engines.vulkan.survey import Target
from coopcheck.model.case import Case
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result
from coopcheck.model.verdict import PathName, Verdict
from coopcheck.runner.pipeline import check
from coopcheck.spirv.reader import READING, crashed_on

# Most of a run is the driver's compiler, on one core for each worker.
DEFAULT_WORKERS = min(16, os.cpu_count() or 1)
REPEATED_PER_SWEEP = 3  # of the author's own faults; a fresh device costs more than a case


@dataclass(frozen=True)
class Runner:
    """Its generators yield in order of completion. Closing one ends every worker."""

    target: Target
    seed: int = 0
    run_invalid: bool = False
    repeat: int = 1
    workers: int = DEFAULT_WORKERS
    timeout: float = 60
    starting: Callable[[Case, bool], None] = lambda case, alone: None
    check_options: CheckOptions = CheckOptions()  # noqa: RUF009 (immutable)
    spare: list[Worker] | None = None  # workers that outlive one call

    def run(
        self, cases: Sequence[Case] | Feed[Case], alone: bool = False, fresh: bool = False
    ) -> Generator[Result]:
        """`fresh` opens the device anew for each case. `alone` does too, one case at a time."""
        outcomes = run_tasks(
            _Check(self.target.setup, self.seed, self.run_invalid, self.repeat, self.check_options),
            cases,
            self.target.launch,
            1 if alone else self.workers,
            self.timeout,
            fresh=fresh or alone,
            starting=lambda case: self.starting(case, alone),
            spare=self.spare,
            is_slow=lambda case: case.parameters.is_slow,
            is_heavy=lambda case: case.parameters.is_heavy,
        )
        with closing(outcomes):
            for case, outcome in outcomes:
                if isinstance(outcome, Loss) and outcome.label == READING:
                    raise crashed_on(str(case.parameters.shader), outcome.cause, READING)
                if isinstance(outcome, Loss) and outcome.label == LOCATING:
                    yield from self._without_locating().run([case])  # only a variant crashed
                    continue
                yield lost(Result.of(case), outcome) if isinstance(outcome, Loss) else outcome

    def confirm(self, cases: Sequence[Case], results: dict[str, Result]) -> Generator[Result]:
        """Repeats each finding on a fresh device, and yields it again: as it was, or as flaky."""
        findings = [case for case in cases if not results[case.id].as_expected]
        wrong, spared, per_sweep = [], [], Counter[str]()
        for case in findings:
            result = results[case.id]
            if _is_settled(result) or result.verdict == Verdict.FLAKY or not result.disagreements:
                continue
            sweep = sweep_of(result) or case.id
            per_sweep[sweep] += result.verdict == Verdict.SHADER_FAULT
            if result.verdict == Verdict.SHADER_FAULT and per_sweep[sweep] > REPEATED_PER_SWEEP:
                spared.append(case)
            else:
                wrong.append(case)
        # A neighbour's fault can take a shared GPU down, so these get it to themselves.
        ended = [case for case in findings if results[case.id].phase]
        unsteady = set()

        def repeated(suspects: list[Case], alone: bool = False) -> Generator[Result]:
            with closing(self._without_locating().run(suspects, alone, fresh=True)) as repeats:
                for again in repeats:
                    result = compared_with_repeat(results[again.id], again, "on a fresh device")
                    if result.verdict == Verdict.FLAKY:
                        unsteady.add(sweep_of(result))
                    yield result

        yield from repeated(wrong)
        # A few stand for the rest of their sweep only if they repeat.
        yield from repeated([case for case in spared if sweep_of(results[case.id]) in unsteady])
        yield from repeated(ended, alone=True)

    def _without_locating(self) -> "Runner":
        return dataclasses.replace(self, check_options=replace(self.check_options, localise=False))


def _is_settled(result: Result) -> bool:
    """The interpreter has spoken, so other bits from the device would change nothing."""
    return PathName.INTERPRETER in result.paths and result.verdict != Verdict.DRIVER_FAULT


def lost(blank: Result, loss: Loss) -> Result:
    ending = {
        "verdict": Verdict.TIMEOUT if loss.timed_out else Verdict.CRASH,
        "phase": loss.phase,
        "stopped_in": loss.label or None,
    }
    return replace(blank, diagnosis=Diagnosis(str(loss)), **ending)


def compared_with_repeat(first: Result, again: Result, where: str) -> Result:
    if (first.verdict, first.output_hashes) == (again.verdict, again.output_hashes):
        return first
    if first.verdict == again.verdict and _is_settled(first):
        return first
    shown = again if again.is_failure and not first.is_failure else first
    outcome = f"gave {again.verdict} after {first.verdict}"
    if first.verdict == again.verdict:
        outcome = "gave other bits"
    diagnosis = shown.diagnosis or Diagnosis("")
    summary = f"A repeat {where} {outcome}. {diagnosis.summary}".strip()
    return replace(shown, verdict=Verdict.FLAKY, diagnosis=replace(diagnosis, summary=summary))


@dataclass(frozen=True)
class _Check:
    setup: Setup
    seed: int
    run_invalid: bool
    repeat: int
    check_options: CheckOptions

    def __call__(self, announce: Announce, case: Case) -> Result:
        session = open_session(self.setup, announce)
        attempt = partial(check, case, self.seed, session, self.run_invalid)
        unlocated = replace(self.check_options, localise=False)
        # Locating compiles dozens of variants, and a known fault is no finding.
        result = attempt(unlocated if case.is_known_fault_of(session.info) else self.check_options)
        for _ in range(1, self.repeat):
            if result.verdict == Verdict.FLAKY:
                break
            again = attempt(unlocated)
            result = compared_with_repeat(result, again, "on the same bytes")
        return result
