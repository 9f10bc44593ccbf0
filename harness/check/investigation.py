"""What happens after a job disagrees: repeats, a run without poison, and the search for a cause."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from harness.base.components import Array
from harness.base.verdict import Verdict
from harness.check import interpretation
from harness.check.blame import Diagnosis, Testimony, blame, reproducing_suspect
from harness.check.bounds import disputed
from harness.check.causes.search import Traced, trace_back
from harness.check.evidence import Disagreement, describe
from harness.check.hearing import RECORDED, Bench, Hearing, Trial
from harness.check.heat_map import heat_map
from harness.check.localise import first_departure
from harness.check.preparation import bound
from harness.check.result import Result
from harness.check.rounding import rounding_cause
from harness.check.scoring import Score, Sheet
from harness.engines.recorded import Recorded
from harness.engines.vulkan.engine import Vulkan
from harness.model.buffers import Output
from harness.model.dispatch import Dispatch
from harness.model.finding import Finding, Level
from harness.model.jobs import Cause, Job, Observation, Plan
from harness.model.outcome import Outcome
from harness.numerics.compare import Comparison, symptoms
from harness.numerics.mistakes.wording import whereabouts

REPEATS = 3  # of a job that disagreed, to tell a steady fault from a flaky one
LOCATING = "locating the fault"  # the label of a shader's variants

Buffers = tuple[bytes, ...]


def inquire(result: Result, hearing: Hearing, score: Score, bench: Bench | None = None) -> Result:
    plan, sheets = hearing.plan, [_without_echoes(sheet) for sheet in score.sheets if sheet.failed]
    failed = list(dict.fromkeys(trial for sheet in sheets for trial in sheet.failed))
    unsteady = [trial for trial in failed if _is_unsteady(trial)]
    inputs = (each.contents(0) for each in plan.inputs)
    unpoisoned = tuple(a if a == b else b for a, b in zip(hearing.buffers, inputs, strict=False))
    unpoisoned += hearing.buffers[len(unpoisoned) :]

    @cache
    def rerun(trial: Trial) -> Outcome:
        # An output that changes by itself says nothing about the padding.
        if trial in unsteady or unpoisoned == hearing.buffers:
            return trial.outcome
        return trial.engine.run(replace(trial.dispatch, buffers=bound(trial.job, unpoisoned)))

    def unpoisoned_bytes(trial: Trial, output: Output) -> bytes:
        return trial.bytes_of(output, rerun(trial))

    disagreements: list[Disagreement] = []
    mismatches, picture, where, cause, traced = 0, None, "", None, Traced()
    for sheet in sheets:
        view, output = changed(plan, output=sheet.output), sheet.output
        by_label = {trial.label: found for trial, found in sheet.compared.items()}
        for trial in sheet.failed:
            masks = symptoms(
                output, sheet.compared[trial], partial(unpoisoned_bytes, trial, output)
            )
            disagreements.append(describe(view, trial.job, masks, by_label))
        wrong = np.logical_or.reduce([sheet.compared[trial].wrong for trial in sheet.failed])
        outside = np.unique(np.concatenate([sheet.compared[t].outside for t in sheet.failed]))
        mismatches += int(wrong.sum()) + outside.size
        if not picture:
            picture = heat_map(view, wrong, sheet.failed[-1].job.tile, by_label)
            where = (
                _where(wrong, outside)
                if plan.explain or (output.name and not hearing.errors)
                else ""
            )
            cause = _cause(hearing, sheet, bool(unsteady), unpoisoned, unpoisoned_bytes)
            traced = trace_back(hearing, sheet, wants_cause=not (cause or score.departures))

    if score.strays and not (cause or traced.cause):
        cause = Cause(
            "precision", "precision, or else a driver's fault that it hides", is_replayed=False
        )
    testimony = _testimony(hearing, score, failed, bench)
    jobs = [t.job for t in hearing.trials if t in failed or not t.is_interpreted]
    labels = [trial.label for trial in unsteady]
    verdict, diagnosis = blame(
        jobs, disagreements, labels, cause or traced.cause, plan.excuse, where, testimony
    )
    if traced.finding:
        # After an error, it is most likely only what follows from that.
        hearing.note(replace(traced.finding, level=Level.NOTE if hearing.errors else Level.ERROR))
    if verdict == Verdict.DRIVER_FAULT and bench and bench.scrutiny.localise:
        diagnosis = _located(diagnosis, hearing, score, bench)
    return replace(
        result,
        verdict=verdict,
        mismatches=mismatches,
        diagnosis=replace(diagnosis, fields=traced.fields),
        derivation=traced.derivation,
        disagreements=tuple(disagreements),
        heat_map=picture,
    )


def _located(diagnosis: Diagnosis, hearing: Hearing, score: Score, bench: Bench) -> Diagnosis:
    """With the first instruction at which the device leaves the interpreter."""
    for trial in [each for each in score.departures if isinstance(each.engine, Vulkan)][:1]:
        assert trial.reference
        dispatch, size = (
            replace(trial.dispatch, label=LOCATING),
            interpretation.size_of(trial.reference),
        )
        if found := first_departure(
            dispatch, bench.device, trial.reference.outcome, trial.outcome, size
        ):
            hearing.note(found)
            if not diagnosis.cause:
                summary = f"{diagnosis.summary.splitlines()[0]}\ncause: {found.message}"
                return replace(diagnosis, summary=summary, cause=found.message, mistake=found.rule)
    return diagnosis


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


def _testimony(
    hearing: Hearing, score: Score, failed: list[Trial], bench: Bench | None
) -> Testimony:
    misses = {t for sheet in score.sheets if sheet.output.source == "numpy" for t in sheet.failed}
    departed = [] if hearing.errors else list(score.departures)
    departed = [t for t in departed if not (bench and _fits_another_size(t, hearing, bench))]
    judged = [t for t in failed if t.is_interpreted or t.reference]
    return Testimony(
        errors=hearing.errors,
        judged=[trial.label for trial in judged],
        departed=[trial.label for trial in departed],
        has_strayed=bool(score.strays),
        is_contradicted=any(t.reference in misses and t not in misses for t in departed),
        is_unseen=any(
            t.reference and t.reference.outcome.sampled is not None and t.reference not in misses
            for t in judged
        ),
        is_sampled=any(t.reference and t.reference.outcome.sampled for t in departed),
        is_recorded=any(isinstance(trial.engine, Recorded) for trial in departed),
    )


def _fits_another_size(trial: Trial, hearing: Hearing, bench: Bench) -> bool:
    """Unless a size is required, a driver may compile for any that the device has."""
    recording, reference = hearing.plan.recording, trial.reference
    is_recorded = trial.job.variant == RECORDED
    info = recording.device if recording and is_recorded else bench.device.info
    assert reference
    usual = interpretation.size_of(reference)
    for size in () if trial.dispatch.subgroup_size else info.subgroup_sizes:
        if not interpretation.can_tell(trial.dispatch, size, usual):
            continue
        if not disputed(interpretation.again(reference, subgroup_size=size).outcome, trial.outcome):
            text = f"this driver chose {size}, and the result differs from that at {usual}"
            hearing.note(interpretation.size_finding(trial.dispatch, text, [usual]))
            return True
    return False


def _cause(
    hearing: Hearing,
    sheet: Sheet,
    is_unsteady: bool,
    unpoisoned: Buffers,
    unpoisoned_bytes: Callable[[Trial, Output], bytes],
) -> Cause | str | None:
    plan, output = hearing.plan, sheet.output
    distinct = {sheet.compared[trial].buffer: trial for trial in sheet.failed}
    cause: Cause | str | None = reproducing_suspect(plan, list(distinct))
    if plan.explain and not (cause or is_unsteady):
        seen = {
            trial.job: (
                Observation(hearing.buffers, buffer),
                Observation(unpoisoned, unpoisoned_bytes(trial, output)),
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
        hearing.note(
            Finding(
                rule="precision",
                level=Level.NOTE,
                message=rounding.text,
                file=trial.dispatch.source,
            )
        )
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


def _where(wrong: Array, outside: Array) -> str:
    places = [f"in {whereabouts(wrong)}"] if wrong.any() else []
    return ", and ".join([*places, *["outside the matrix"] * bool(outside.size)])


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
