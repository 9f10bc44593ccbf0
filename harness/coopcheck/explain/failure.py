"""Explains wrong values: their symptoms, a picture of them, and their cause.

This may be slow and may guess. It runs after `decide`, and cannot change the verdict.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from coopcheck.base.workers.phases import LOCATING
from coopcheck.checking import interpretation
from coopcheck.checking.bounds import disputed
from coopcheck.checking.collect import Collected
from coopcheck.checking.decide import Reason
from coopcheck.checking.executions import CheckContext, Execution, PlanRun
from coopcheck.checking.localise import first_departure
from coopcheck.checking.preparation import bound
from coopcheck.checking.scoring import OutputComparison
from coopcheck.engines.vulkan.engine import Vulkan
from coopcheck.explain import summary
from coopcheck.explain.causes.search import trace_back
from coopcheck.explain.disagreements import describe
from coopcheck.explain.heat_map import heat_map
from coopcheck.explain.rounding import rounding_cause
from coopcheck.model.buffers import Output
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.disagreement import Disagreement
from coopcheck.model.evidence import Freedom
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Cause, Job, Observation, Plan
from coopcheck.model.outcome import Outcome
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.numerics.compare import compare, symptoms
from coopcheck.numerics.mistakes.wording import whereabouts

PRECISION = Cause("precision", "precision that Vulkan does not promise", is_replayed=False)


def explain_failure(
    result: Result, collected: Collected, reason: Reason, context: CheckContext
) -> Result:
    """The first output that is wrong gets the picture and the cause."""
    run, plan, evidence = collected.run, collected.run.plan, collected.evidence
    wrong = [_without_duplicates(each) for each in collected.score.comparisons if each.failed]
    first, unpoisoned = wrong[0], _Unpoisoned(run, collected.unsteady)
    disagreements = [each for output in wrong for each in _disagreements(plan, output, unpoisoned)]
    diagnosis = summary.diagnosis_of_wrong_values(collected, reason, disagreements)

    cause = _cause(collected, first, unpoisoned)
    traced = trace_back(run, first, wants_cause=not (cause or evidence.exceeds_bound))
    cause = cause or traced.cause
    if not cause and (reason == Reason.PRECISION or evidence.freedom == Freedom.REWRITING):
        cause = PRECISION
    if cause:
        diagnosis = summary.with_cause(diagnosis, cause)
    elif plan.explain or (first.output.name and not run.errors):
        text = f"{diagnosis.summary}\ncause: unexplained; the errors lie {_where(first)}"
        diagnosis = replace(diagnosis, summary=text)
    diagnosis = replace(diagnosis, fields=traced.fields)
    if traced.finding:
        # After an error, this most likely only follows from that error.
        run.note(replace(traced.finding, level=Level.NOTE if run.errors else Level.ERROR))

    if result.verdict == Verdict.DRIVER_FAULT and (departure := _locate(collected, context)):
        run.note(departure)
        diagnosis = summary.with_departure(diagnosis, departure)
    if plan.diagnose and result.verdict in (Verdict.SHADER_FAULT, Verdict.DRIVER_FAULT):
        fields = plan.diagnose([each.job for each in disagreements])
        diagnosis = _with_fields(diagnosis, fields, reason)
    tile = first.failed[-1].job.tile
    return replace(
        result,
        mismatches=sum(int(each.wrong.sum()) + each.outside.size for each in wrong),
        diagnosis=diagnosis,
        derivation=traced.derivation,
        disagreements=tuple(disagreements),
        heat_map=heat_map(
            dataclasses.replace(plan, output=first.output), first.wrong, tile, first.by_label
        ),
    )


def _with_fields(diagnosis: Diagnosis, fields: Diagnosis | None, reason: Reason) -> Diagnosis:
    """For a wrong formula, the fields of the quantized block say more than the counts do."""
    if not fields:
        return diagnosis
    if reason == Reason.SHADER_COMPUTES_IT:
        return fields
    return replace(fields, summary=f"{diagnosis.summary}\n{fields.summary}")


def _locate(collected: Collected, context: CheckContext) -> Finding | None:
    """The first instruction at which the device leaves the interpreter."""
    if collected.departure or not context.options.localise:
        return collected.departure
    for execution, bounds in collected.score.departures.items():
        if execution.reference and isinstance(execution.engine, Vulkan):
            dispatch = replace(execution.dispatch, label=LOCATING)
            size = interpretation.size_of(execution.reference)
            return first_departure(dispatch, context.device, bounds, execution.outcome, size)
    return None


class _Unpoisoned:
    """Runs failed executions again with zeros in place of the NaNs that pad their inputs."""

    def __init__(self, run: PlanRun, unsteady: Sequence[Execution]) -> None:
        self._run, self._unsteady = run, unsteady
        self._outcomes: dict[Execution, Outcome] = {}

    @cached_property
    def buffers(self) -> tuple[bytes, ...]:
        before, inputs = self._run.buffers, self._run.plan.inputs
        zeroed = (each.contents(0) for each in inputs)
        # A buffer without padding is shared, not kept twice.
        shared = (a if a == b else b for a, b in zip(before, zeroed, strict=False))
        return *shared, *before[len(inputs) :]

    def bytes_of(self, execution: Execution, output: Output) -> bytes:
        # An output that changes by itself says nothing about the padding.
        if execution in self._unsteady or self.buffers == self._run.buffers:
            return execution.bytes_of(output)
        if execution not in self._outcomes:
            dispatch = replace(execution.dispatch, buffers=bound(execution.job, self.buffers))
            self._outcomes[execution] = execution.engine.run(dispatch)
        return execution.bytes_of(output, self._outcomes[execution])


def _disagreements(
    plan: Plan, wrong: OutputComparison, unpoisoned: _Unpoisoned
) -> Iterator[Disagreement]:
    for execution in wrong.failed:
        again = partial(unpoisoned.bytes_of, execution, wrong.output)
        masks = symptoms(wrong.output, wrong.compared[execution], again)
        yield describe(
            dataclasses.replace(plan, output=wrong.output), execution.job, masks, wrong.by_label
        )


def _without_duplicates(wrong: OutputComparison) -> OutputComparison:
    """The interpreter's wrong values add nothing to the report where the device fails too."""
    duplicates = {each.reference for each in wrong.failed}.intersection(wrong.failed)
    kept = {each: found for each, found in wrong.compared.items() if each not in duplicates}
    return OutputComparison(wrong.output, kept)


def _cause(collected: Collected, wrong: OutputComparison, unpoisoned: _Unpoisoned) -> Cause | None:
    run, plan, output = collected.run, collected.run.plan, wrong.output
    distinct = {wrong.compared[each].buffer: each for each in wrong.failed}
    for text, suspected in plan.suspects():
        if all(compare(suspected, buffer).agrees for buffer in distinct):
            return Cause(text, text)
    if plan.explain and not collected.unsteady:
        causes = {}
        for buffer, execution in distinct.items():
            with_poison = Observation(run.buffers, buffer)
            with_zeros = Observation(unpoisoned.buffers, unpoisoned.bytes_of(execution, output))
            causes[execution.job] = plan.explain(execution.job, (with_poison, with_zeros))
        if cause := _joined(causes):
            return cause

    execution = wrong.failed[-1]
    departs = execution.reference and disputed(execution.reference.outcome, execution.outcome)
    if not output.has_reference or run.errors or departs:
        return None
    rounding = rounding_cause(output, wrong.compared[execution].wrong, execution)
    if rounding and rounding.name == "precision":  # the others have a note with their line
        file = execution.dispatch.source
        run.note(Finding(rule="precision", level=Level.NOTE, message=rounding.text, file=file))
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


def _where(wrong: OutputComparison) -> str:
    places = []
    if wrong.wrong.any():
        places.append(f"in {whereabouts(wrong.wrong)}")
    if wrong.outside.size:
        places.append("outside the matrix")
    return ", and ".join(places)
