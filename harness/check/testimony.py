"""What the interpreter can say for the blame, and where a driver that it blames goes wrong."""

from collections.abc import Mapping

from msgspec.structs import replace

from harness.check import interpretation
from harness.check.blame import Testimony
from harness.check.bounds import disputed
from harness.check.hearing import RECORDED, Bench, Hearing, Trial
from harness.check.localise import first_departure
from harness.check.scoring import Score
from harness.engines.recorded import Recorded
from harness.engines.vulkan.engine import Vulkan
from harness.model.finding import Finding
from harness.model.outcome import Outcome

LOCATING = "locating the fault"  # the label of a shader's variants


def testimony_of(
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


def prove_strays(score: Score, bench: Bench) -> Finding | None:
    """An early instruction has a tight bound, even where the result has none to speak of."""
    found = _departure(score.strays, bench, "testing a suspicion", is_suspicion=True)
    if found:
        score.departures, score.strays = score.strays | score.departures, {}
    return found


def locate(score: Score, bench: Bench) -> Finding | None:
    """The first instruction at which the device leaves the interpreter."""
    return _departure(score.departures, bench, LOCATING) if bench.scrutiny.localise else None


def _departure(
    bounds: Mapping[Trial, Outcome], bench: Bench, label: str, is_suspicion: bool = False
) -> Finding | None:
    trial = next((each for each in bounds if isinstance(each.engine, Vulkan)), None)
    if not (trial and trial.reference):
        return None
    dispatch, size = replace(trial.dispatch, label=label), interpretation.size_of(trial.reference)
    outcomes = bounds[trial], trial.outcome
    return first_departure(dispatch, bench.device, *outcomes, size, is_suspicion=is_suspicion)
