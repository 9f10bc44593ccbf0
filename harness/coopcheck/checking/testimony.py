"""What the interpreter can say for the blame, and where a driver that it blames goes wrong."""

from collections.abc import Mapping

from msgspec.structs import replace

from coopcheck.checking import interpretation
from coopcheck.checking.blame import InterpreterReport
from coopcheck.checking.bounds import disputed
from coopcheck.checking.executions import RECORDED, CheckContext, Execution, PlanRun
from coopcheck.checking.localise import first_departure
from coopcheck.checking.scoring import Score
from coopcheck.engines.recorded import RecordedEngine
from coopcheck.engines.vulkan.engine import Vulkan
from coopcheck.model.finding import Finding
from coopcheck.model.outcome import Outcome

LOCATING = "locating the fault"  # the label of a shader's variants


def testimony_of(
    plan_run: PlanRun, score: Score, failed: list[Execution], context: CheckContext | None
) -> InterpreterReport:
    misses = {t for sheet in score.sheets if sheet.output.source == "numpy" for t in sheet.failed}
    departed = [] if plan_run.errors else list(score.departures)
    departed = [t for t in departed if not (context and _fits_another_size(t, plan_run, context))]
    judged = [t for t in failed if t.is_interpreted or t.reference]
    return InterpreterReport(
        errors=plan_run.errors,
        judged=[execution.label for execution in judged],
        departed=[execution.label for execution in departed],
        has_strayed=bool(score.strays),
        is_contradicted=any(t.reference in misses and t not in misses for t in departed),
        is_unseen=any(
            t.reference and t.reference.outcome.sampled is not None and t.reference not in misses
            for t in judged
        ),
        is_sampled=any(t.reference and t.reference.outcome.sampled for t in departed),
        is_recorded=any(isinstance(execution.engine, RecordedEngine) for execution in departed),
    )


def _fits_another_size(execution: Execution, plan_run: PlanRun, context: CheckContext) -> bool:
    """Unless a size is required, a driver may compile for any that the device has."""
    recording, reference = plan_run.plan.recording, execution.reference
    is_recorded = execution.job.variant == RECORDED
    info = recording.device if recording and is_recorded else context.device.info
    assert reference
    usual = interpretation.size_of(reference)
    for size in () if execution.dispatch.subgroup_size else info.subgroup_sizes:
        if not interpretation.can_tell(execution.dispatch, size, usual):
            continue
        if not disputed(
            interpretation.again(reference, subgroup_size=size).outcome, execution.outcome
        ):
            text = f"this driver chose {size}, and the result differs from that at {usual}"
            plan_run.note(interpretation.size_finding(execution.dispatch, text, [usual]))
            return True
    return False


def prove_strays(score: Score, context: CheckContext) -> Finding | None:
    """An early instruction has a tight bound, even where the result has none to speak of."""
    found = _departure(score.strays, context, "testing a suspicion", is_suspicion=True)
    if found:
        score.departures, score.strays = score.strays | score.departures, {}
    return found


def locate(score: Score, context: CheckContext) -> Finding | None:
    """The first instruction at which the device leaves the interpreter."""
    return (
        _departure(score.departures, context, LOCATING) if context.check_options.localise else None
    )


def _departure(
    bounds: Mapping[Execution, Outcome],
    context: CheckContext,
    label: str,
    is_suspicion: bool = False,
) -> Finding | None:
    execution = next((each for each in bounds if isinstance(each.engine, Vulkan)), None)
    if not (execution and execution.reference):
        return None
    dispatch, size = (
        replace(execution.dispatch, label=label),
        interpretation.size_of(execution.reference),
    )
    outcomes = bounds[execution], execution.outcome
    return first_departure(dispatch, context.device, *outcomes, size, is_suspicion=is_suspicion)
