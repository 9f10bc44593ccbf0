"""What happens after a job disagrees: repeats, a run without poison, and the search for a cause."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from functools import cached_property, partial

from msgspec.structs import replace

from harness.base.verdict import Verdict
from harness.check.blame import blame, reproducing_suspect, with_cause
from harness.check.bounds import disputed
from harness.check.causes.search import trace_back
from harness.check.evidence import Disagreement, describe
from harness.check.hearing import Bench, Hearing, Trial
from harness.check.heat_map import heat_map
from harness.check.preparation import bound
from harness.check.result import Result
from harness.check.rounding import rounding_cause
from harness.check.scoring import Score, Sheet
from harness.check.testimony import locate, prove_strays, testimony_of
from harness.model.buffers import Output
from harness.model.dispatch import Dispatch
from harness.model.finding import Finding, Level
from harness.model.jobs import Cause, Job, Observation, Plan
from harness.model.outcome import Outcome
from harness.numerics.compare import Comparison, symptoms
from harness.numerics.mistakes.wording import whereabouts

REPEATS = 3  # of a job that disagreed, to tell a steady fault from a flaky one
HIDDEN = Cause("precision", "precision, or a driver's fault that it hides", is_replayed=False)

Buffers = tuple[bytes, ...]


def inquire(result: Result, hearing: Hearing, score: Score, bench: Bench | None = None) -> Result:
    """The first output that is wrong gets the picture and the cause."""
    plan, sheets = hearing.plan, [_without_echoes(sheet) for sheet in score.sheets if sheet.failed]
    failed = list(dict.fromkeys(trial for sheet in sheets for trial in sheet.failed))
    repeats, first = _Repeats(hearing, failed), sheets[0]
    disagreements = [each for sheet in sheets for each in _disagreements(plan, sheet, repeats)]

    departure = prove_strays(score, bench) if bench and not hearing.errors else None
    cause = _cause(hearing, first, repeats)
    traced = trace_back(hearing, first, wants_cause=not (cause or score.departures))
    is_sought = plan.explain or (first.output.name and not hearing.errors)
    verdict, diagnosis = blame(
        [trial.job for trial in hearing.trials if trial in failed or not trial.is_interpreted],
        disagreements,
        [trial.label for trial in repeats.unsteady],
        cause or traced.cause or (HIDDEN if score.strays else None),
        plan.excuse,
        _where(first) if is_sought else "",
        testimony_of(hearing, score, failed, bench),
    )
    if traced.finding:
        # After an error, it is most likely only what follows from that.
        hearing.note(replace(traced.finding, level=Level.NOTE if hearing.errors else Level.ERROR))
    is_drivers = verdict == Verdict.DRIVER_FAULT
    if is_drivers and bench and (departure := departure or locate(score, bench)):
        hearing.note(departure)
        diagnosis = with_cause(diagnosis, departure)
    tile = first.failed[-1].job.tile
    return replace(
        result,
        verdict=verdict,
        mismatches=sum(int(sheet.wrong.sum()) + sheet.outside.size for sheet in sheets),
        diagnosis=replace(diagnosis, fields=traced.fields),
        derivation=traced.derivation,
        disagreements=tuple(disagreements),
        heat_map=heat_map(changed(plan, output=first.output), first.wrong, tile, first.by_label),
    )


class _Repeats:
    """Of the trials that failed: on the same bytes, and with zeros as padding."""

    def __init__(self, hearing: Hearing, failed: list[Trial]) -> None:
        self._hearing, self._outcomes = hearing, dict[Trial, Outcome]()
        self.unsteady = [trial for trial in failed if _is_unsteady(trial)]

    @cached_property
    def unpoisoned(self) -> Buffers:
        before, inputs = self._hearing.buffers, self._hearing.plan.inputs
        zeroed = (each.contents(0) for each in inputs)
        shared = (a if a == b else b for a, b in zip(before, zeroed, strict=False))
        return *shared, *before[len(inputs) :]

    def without_poison(self, trial: Trial, output: Output) -> bytes:
        # An output that changes by itself says nothing about the padding.
        if trial in self.unsteady or self.unpoisoned == self._hearing.buffers:
            return trial.bytes_of(output)
        if trial not in self._outcomes:
            buffers = bound(trial.job, self.unpoisoned)
            self._outcomes[trial] = trial.engine.run(replace(trial.dispatch, buffers=buffers))
        return trial.bytes_of(output, self._outcomes[trial])


def _disagreements(plan: Plan, sheet: Sheet, repeats: _Repeats) -> Iterator[Disagreement]:
    for trial in sheet.failed:
        again = partial(repeats.without_poison, trial, sheet.output)
        masks = symptoms(sheet.output, sheet.compared[trial], again)
        yield describe(changed(plan, output=sheet.output), trial.job, masks, sheet.by_label)


def _without_echoes(sheet: Sheet) -> Sheet:
    """The interpreter and the twin add nothing to the evidence where the device fails too."""
    failed = sheet.failed
    repeated = {trial.reference for trial in failed if not trial.is_twin}
    echoes = {t for t in sheet.compared if t in repeated and t in failed}
    echoes |= {t for t in failed if t.is_twin and t.reference in repeated}
    return Sheet(sheet.output, {t: found for t, found in sheet.compared.items() if t not in echoes})


def _is_unsteady(trial: Trial) -> bool:
    if trial.is_interpreted:
        return False
    repeats = (trial.engine.run(trial.dispatch) for _ in range(REPEATS))
    return any(again.buffers != trial.outcome.buffers for again in repeats)


def _cause(hearing: Hearing, sheet: Sheet, repeats: _Repeats) -> Cause | str | None:
    plan, output = hearing.plan, sheet.output
    distinct = {sheet.compared[trial].buffer: trial for trial in sheet.failed}
    cause: Cause | str | None = reproducing_suspect(plan, list(distinct))
    if plan.explain and not (cause or repeats.unsteady):
        seen = {
            trial.job: (
                Observation(hearing.buffers, buffer),
                Observation(repeats.unpoisoned, repeats.without_poison(trial, output)),
            )
            for buffer, trial in distinct.items()
        }
        cause = _joined({job: plan.explain(job, both) for job, both in seen.items()})
    if cause or output.source != "numpy" or hearing.errors:
        return cause
    trial = sheet.failed[-1]
    if trial.reference and disputed(trial.reference.outcome, trial.outcome):
        return None
    rounding = rounding_cause(output, sheet.compared[trial].wrong, trial)
    if rounding and rounding.name == "precision":  # the others have a note with their line
        file = trial.dispatch.source
        hearing.note(Finding(rule="precision", level=Level.NOTE, message=rounding.text, file=file))
    return rounding


def _joined(causes: Mapping[Job, Cause | None]) -> Cause | None:
    """Jobs with different tiles can show one fault differently. Each needs its explanation."""
    found: Sequence[Cause] = [cause for cause in causes.values() if cause]
    if len(found) < len(causes):
        return None
    if len(set(found)) == 1:
        return found[0]
    texts = (f"{job.label}: {cause.text}" for job, cause in zip(causes, found, strict=True))
    return replace(found[-1], text="; ".join(texts))


def _where(sheet: Sheet) -> str:
    places = [f"in {whereabouts(sheet.wrong)}"] if sheet.wrong.any() else []
    return ", and ".join([*places, *["outside the matrix"] * bool(sheet.outside.size)])


@dataclass(frozen=True)
class _Function:
    job: Job
    function: Callable[[Job, Buffers], bytes]

    def run(self, dispatch: Dispatch) -> Outcome:
        return Outcome({len(dispatch.buffers) - 1: self.function(self.job, dispatch.buffers)})


def investigate(
    result: Result,
    plan: Plan,
    buffers: Buffers,
    compared: Mapping[Job, Comparison],
    run: Callable[[Job, Buffers], bytes],
) -> Result:
    """For a caller that has run and compared the jobs itself."""
    dispatch = Dispatch(spirv=b"", buffers=buffers, push=(), groups=(1, 1, 1))
    trials = {
        Trial(
            replace(job, bindings=()),
            dispatch,
            Outcome({len(buffers) - 1: found.buffer}),
            _Function(job, run),
        ): found
        for job, found in compared.items()
    }
    hearing = Hearing(plan, buffers, trials=list(trials))
    return inquire(result, hearing, Score([Sheet(plan.output, trials)]))
