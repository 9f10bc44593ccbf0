"""What happens after a job disagrees: repeats, a run without poison, and the search for a cause."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace as changed
from functools import cached_property, partial

from msgspec.structs import replace

from coopcheck.checking.blame import blame, reproducing_suspect, with_cause
from coopcheck.checking.bounds import disputed
from coopcheck.checking.executions import CheckContext, Execution, PlanRun
from coopcheck.checking.preparation import bound
from coopcheck.checking.rounding import rounding_cause
from coopcheck.checking.scoring import OutputComparison, Score
from coopcheck.checking.testimony import locate, prove_strays, testimony_of
from coopcheck.explain.causes.search import trace_back
from coopcheck.explain.disagreements import describe
from coopcheck.explain.heat_map import heat_map
from coopcheck.model.buffers import Output
from coopcheck.model.disagreement import Disagreement
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Cause, Job, Observation, Plan
from coopcheck.model.outcome import Outcome
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.numerics.compare import symptoms
from coopcheck.numerics.mistakes.wording import whereabouts

REPEATS = 3  # of a job that disagreed, to tell a steady fault from a flaky one
HIDDEN = Cause("precision", "precision, or a driver's fault that it hides", is_replayed=False)

Buffers = tuple[bytes, ...]


def inquire(
    result: Result, plan_run: PlanRun, score: Score, context: CheckContext | None = None
) -> Result:
    """The first output that is wrong gets the picture and the cause."""
    plan, sheets = plan_run.plan, [_without_echoes(sheet) for sheet in score.sheets if sheet.failed]
    failed = list(dict.fromkeys(execution for sheet in sheets for execution in sheet.failed))
    repeats, first = _Repeats(plan_run, failed), sheets[0]
    disagreements = [each for sheet in sheets for each in _disagreements(plan, sheet, repeats)]

    departure = prove_strays(score, context) if context and not plan_run.errors else None
    cause = _cause(plan_run, first, repeats)
    traced = trace_back(plan_run, first, wants_cause=not (cause or score.departures))
    is_sought = plan.explain or (first.output.name and not plan_run.errors)
    verdict, diagnosis = blame(
        [
            execution.job
            for execution in plan_run.executions
            if execution in failed or not execution.is_interpreted
        ],
        disagreements,
        [execution.label for execution in repeats.unsteady],
        cause or traced.cause or (HIDDEN if score.strays else None),
        plan.excuse,
        _where(first) if is_sought else "",
        testimony_of(plan_run, score, failed, context),
    )
    if traced.finding:
        # After an error, it is most likely only what follows from that.
        plan_run.note(replace(traced.finding, level=Level.NOTE if plan_run.errors else Level.ERROR))
    is_drivers = verdict == Verdict.DRIVER_FAULT
    if is_drivers and context and (departure := departure or locate(score, context)):
        plan_run.note(departure)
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

    def __init__(self, plan_run: PlanRun, failed: list[Execution]) -> None:
        self._plan_run, self._outcomes = plan_run, dict[Execution, Outcome]()
        self.unsteady = [execution for execution in failed if _is_unsteady(execution)]

    @cached_property
    def unpoisoned(self) -> Buffers:
        before, inputs = self._plan_run.buffers, self._plan_run.plan.inputs
        zeroed = (each.contents(0) for each in inputs)
        shared = (a if a == b else b for a, b in zip(before, zeroed, strict=False))
        return *shared, *before[len(inputs) :]

    def without_poison(self, execution: Execution, output: Output) -> bytes:
        # An output that changes by itself says nothing about the padding.
        if execution in self.unsteady or self.unpoisoned == self._plan_run.buffers:
            return execution.bytes_of(output)
        if execution not in self._outcomes:
            buffers = bound(execution.job, self.unpoisoned)
            self._outcomes[execution] = execution.engine.run(
                replace(execution.dispatch, buffers=buffers)
            )
        return execution.bytes_of(output, self._outcomes[execution])


def _disagreements(
    plan: Plan, sheet: OutputComparison, repeats: _Repeats
) -> Iterator[Disagreement]:
    for execution in sheet.failed:
        again = partial(repeats.without_poison, execution, sheet.output)
        masks = symptoms(sheet.output, sheet.compared[execution], again)
        yield describe(changed(plan, output=sheet.output), execution.job, masks, sheet.by_label)


def _without_echoes(sheet: OutputComparison) -> OutputComparison:
    """The interpreter adds nothing to the evidence where the device fails too."""
    failed = sheet.failed
    repeated = {execution.reference for execution in failed}
    echoes = {t for t in sheet.compared if t in repeated and t in failed}
    return OutputComparison(
        sheet.output, {t: found for t, found in sheet.compared.items() if t not in echoes}
    )


def _is_unsteady(execution: Execution) -> bool:
    if execution.is_interpreted:
        return False
    repeats = (execution.engine.run(execution.dispatch) for _ in range(REPEATS))
    return any(again.buffers != execution.outcome.buffers for again in repeats)


def _cause(plan_run: PlanRun, sheet: OutputComparison, repeats: _Repeats) -> Cause | str | None:
    plan, output = plan_run.plan, sheet.output
    distinct = {sheet.compared[execution].buffer: execution for execution in sheet.failed}
    cause: Cause | str | None = reproducing_suspect(plan, list(distinct))
    if plan.explain and not (cause or repeats.unsteady):
        seen = {
            execution.job: (
                Observation(plan_run.buffers, buffer),
                Observation(repeats.unpoisoned, repeats.without_poison(execution, output)),
            )
            for buffer, execution in distinct.items()
        }
        cause = _joined({job: plan.explain(job, both) for job, both in seen.items()})
    if cause or output.source != "numpy" or plan_run.errors:
        return cause
    execution = sheet.failed[-1]
    if execution.reference and disputed(execution.reference.outcome, execution.outcome):
        return None
    rounding = rounding_cause(output, sheet.compared[execution].wrong, execution)
    if rounding and rounding.name == "precision":  # the others have a note with their line
        file = execution.dispatch.source
        plan_run.note(Finding(rule="precision", level=Level.NOTE, message=rounding.text, file=file))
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


def _where(sheet: OutputComparison) -> str:
    places = [f"in {whereabouts(sheet.wrong)}"] if sheet.wrong.any() else []
    return ", and ".join([*places, *["outside the matrix"] * bool(sheet.outside.size)])
