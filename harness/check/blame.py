"""Decides whose fault a disagreement is. In doubt, it is not the driver's."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.base.verdict import Verdict
from harness.check.evidence import Disagreement
from harness.model.jobs import Cause, Job, Plan
from harness.numerics.compare import compare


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
    fix: tuple[str, ...] = ()  # lines of GLSL, or advice
    cause: str | None = None  # a mistake that reproduces the wrong output exactly
    example: Example | None = None
    mistake: str | None = None  # the cause's name, which is the same at every size
    rule: str | None = None  # which cases of its sweep fail


def reproducing_suspect(plan: Plan, wrong_outputs: Sequence[bytes]) -> str | None:
    for text, output in plan.suspects():
        if all(compare(output, buffer).agrees for buffer in wrong_outputs):
            return text
    return None


def blame(
    jobs: Sequence[Job],
    disagreements: Sequence[Disagreement],
    unsteady: Sequence[str],
    cause: Cause | str | None,
    excuse: str | None = None,
    whereabouts: str = "",
) -> tuple[Verdict, Diagnosis]:
    """`jobs` are those that ran; `unsteady` names those whose repeats differed.

    `whereabouts` says where the errors lie, for when there is no cause.
    """
    failed = {disagreement.job for disagreement in disagreements}
    witnesses = [job.label for job in jobs if job.label not in failed]
    authored = [job for job in jobs if job.label in failed and job.is_authors]
    agreement = f"{' and '.join(['numpy', *witnesses])} agree"

    if unsteady:
        verdict = Verdict.FLAKY
        reason = f"Repeats of {' and '.join(unsteady)} on the same bytes differ."
    elif excuse:
        verdict, reason = Verdict.SHADER_FAULT, excuse
    elif not witnesses:
        verdict = Verdict.SHADER_FAULT
        reason = (
            "No shader on this device agrees with numpy, so nothing singles out the driver. "
            "Run the case on a second device."
        )
    elif len(authored) == len(failed):
        verdict = Verdict.SHADER_FAULT
        told = ", as the case calls it," * authored[0].misinformed
        reason = f"Only {Path(authored[0].shader.file).name}{told} differs; {agreement}."
    else:
        verdict = Verdict.DRIVER_FAULT
        reason = f"The use is legal, the result repeats, and {agreement}."

    findings = (
        f"{d.job}: {', '.join(f'{count:,} {symptom}' for symptom, count in d.counts.items())}"
        for d in disagreements
    )
    summary = f"{'; '.join(findings)}. {reason}"
    if isinstance(cause, str):
        cause = Cause(cause, cause)
    if cause:
        fix = (cause.fix,) if cause.fix else ()
        summary += f"\n{cause_line(cause.text)}"
        return verdict, Diagnosis(summary, fix=fix, cause=cause.text, mistake=cause.name)
    if whereabouts:
        summary += f"\ncause: unexplained; the errors lie {whereabouts}"
    return verdict, Diagnosis(summary)


def cause_line(cause: str) -> str:
    return f"cause: {cause}; this reproduces the output"


def amended(diagnosis: Diagnosis, sentence: str) -> Diagnosis:
    """With one more sentence in front of the cause's line."""
    first, newline, rest = diagnosis.summary.partition("\n")
    return replace(diagnosis, summary=f"{first} {sentence}{newline}{rest}")
