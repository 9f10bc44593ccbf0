"""Whose fault a whole shader's wrong output is. In doubt, it is not the driver's."""

from collections.abc import Mapping, Sequence

from harness.base.verdict import Verdict
from harness.check.blame import Diagnosis
from harness.engines.twin.workshop import RefusalError
from harness.lint.support import shared_bytes
from harness.model.jobs import Job
from harness.whole.outputs import yardsticks
from harness.whole.runs import ORIGINAL, TWIN, Runs, ViolationError

LEFT_OPEN = (
    "A second twin gives other values, so the result depends on what the specification leaves "
    "open: a value that is not initialised, which invocation holds an element, the order of a sum "
    "or a reduction, two stores to one address, or padding at the end of a block."
)


def blame(
    runs: Runs, ran: Mapping[Job, list[bytes]], failed: Sequence[Job], unsteady: Sequence[Job]
) -> tuple[Verdict, Diagnosis]:
    verdict, reason = _by_agreement(runs, ran, failed)
    if unsteady:
        labels = " and ".join(job.label for job in unsteady)
        verdict, reason = Verdict.FLAKY, f"Repeats of {labels} on the same bytes differ."
    is_settled = verdict in (Verdict.SHADER_FAULT, Verdict.FLAKY)
    try:
        if shared_bytes(runs.module, runs.entry):
            runs.run(TWIN, watches_shared=True)
        if not (unsteady or _like_twin(runs, ran, runs.run(TWIN, otherwise=True))):
            return Verdict.SHADER_FAULT, Diagnosis(LEFT_OPEN)
    except ViolationError as error:
        reason = reason if is_settled else "The result depends on more than the shader states."
        diagnosis = Diagnosis(f"{reason}\n{error.finding}", fix=error.finding.fix)
        return Verdict.SHADER_FAULT, diagnosis
    except RefusalError as error:
        if not is_settled:
            reason = f"No second twin could run, so nothing singles out the driver: {error}"
            verdict = Verdict.SHADER_FAULT
    return verdict, Diagnosis(reason)


def _by_agreement(
    runs: Runs, ran: Mapping[Job, list[bytes]], failed: Sequence[Job]
) -> tuple[Verdict, str]:
    if ORIGINAL not in ran:
        return (
            Verdict.SHADER_FAULT,
            "The twin is ordinary code, so this is what the shader computes.",
        )
    if _like_twin(runs, ran, ran[ORIGINAL]) and TWIN in failed:
        return (
            Verdict.SHADER_FAULT,
            "The original and its twin agree: this is what the shader computes.",
        )
    if ORIGINAL not in failed:
        return Verdict.SKIP, "the original agrees with numpy, and its twin does not on this device"
    if TWIN in failed:
        return Verdict.SHADER_FAULT, "Neither agrees with numpy, so nothing singles out the driver."
    if _like_twin(runs, ran, ran[ORIGINAL]):
        return (
            Verdict.SHADER_FAULT,
            "The original is within the tolerance of its twin, so that is too tight.",
        )
    has_reference = all(each.expected is not None for each in runs.rig.outputs)
    agreement = "numpy and two twins agree" if has_reference else "two twins agree"
    return (
        Verdict.DRIVER_FAULT,
        f"The sanitizer finds the use legal, the result repeats, and {agreement}.",
    )


def _like_twin(runs: Runs, ran: Mapping[Job, list[bytes]], buffers: list[bytes]) -> bool:
    sticks = yardsticks(runs.rig, ran[TWIN], by_twin=True)
    pairs = zip(sticks, buffers, ran[TWIN], strict=True)
    return all(stick.is_alike(buffer, twin) for stick, buffer, twin in pairs)
