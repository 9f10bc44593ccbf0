"""Decides whose fault a disagreement is. In doubt, it is not the driver's."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from harness.compare import compare
from harness.evidence import Disagreement
from harness.plan.jobs import Job, Plan
from harness.verdict import Verdict


class Example(Struct, frozen=True):
    """A smallest block that decodes wrongly."""

    hex: str
    fields: dict[str, str]
    index: int
    expected: float
    actual: str  # as text, since it may be a NaN


class Diagnosis(Struct, frozen=True):
    summary: str
    fields: tuple[str, ...] = ()  # of a quantized block
    fix: tuple[str, ...] = ()  # lines of GLSL
    cause: str | None = None  # a mistake that reproduces the wrong output exactly
    example: Example | None = None


def reproducing_suspect(plan: Plan, wrong_outputs: Sequence[bytes]) -> str | None:
    for text, output in plan.suspects():
        if all(compare(output, buffer).agrees for buffer in wrong_outputs):
            return text
    return None


def blame(
    jobs: Sequence[Job],
    disagreements: Sequence[Disagreement],
    unsteady: Sequence[str],
    cause: str | None,
) -> tuple[Verdict, Diagnosis]:
    """`jobs` are those that ran; `unsteady` names those whose repeats differed."""
    failed = {disagreement.job for disagreement in disagreements}
    witnesses = [job.label for job in jobs if job.label not in failed]
    authored = [job for job in jobs if job.label in failed and Path(job.shader.file).is_absolute()]
    agreement = f"{' and '.join(['numpy', *witnesses])} agree"

    if unsteady:
        verdict = Verdict.FLAKY
        reason = f"Repeats of {' and '.join(unsteady)} on the same bytes differ."
    elif not witnesses:
        verdict = Verdict.SHADER_FAULT
        reason = (
            "No shader on this device agrees with numpy, so nothing singles out the driver. "
            "Run the case on a second device."
        )
    elif len(authored) == len(failed):
        verdict = Verdict.SHADER_FAULT
        reason = f"Only {Path(authored[0].shader.file).name} differs; {agreement}."
    else:
        verdict = Verdict.DRIVER_FAULT
        reason = f"The use is legal, the result repeats, and {agreement}."

    findings = (
        f"{d.job}: {', '.join(f'{count:,} {symptom}' for symptom, count in d.counts.items())}"
        for d in disagreements
    )
    return verdict, Diagnosis(f"{'; '.join(findings)}. {reason}", cause=cause)
