"""Decides whose fault a disagreement is. In doubt, it is not the driver's."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.disagreement import Disagreement
from coopcheck.model.finding import Finding
from coopcheck.model.jobs import Cause, Job, Plan
from coopcheck.model.rules import RULES
from coopcheck.model.verdict import PathName, Verdict
from coopcheck.numerics.compare import compare

ONLY_SAMPLED = (
    "The device is outside the interpreter's bounds. But a workgroup outside its sample may be to "
    "blame: --workgroups all settles whether it is the driver."
)
STRAYED = (
    "The device is much further from the interpreter than rounding is likely to take it. But the "
    "shader's precision allows even that in the worst case, so the driver is not blamed: try a "
    "wider accumulator, or a second device."
)


class InterpreterReport(Struct, frozen=True, kw_only=True):
    """What the interpreter says. Jobs are given by their labels."""

    errors: Sequence[Finding] = ()
    judged: Sequence[str] = ()  # failed, and were interpreted
    departed: Sequence[str] = ()  # lie outside the interpreter's bounds
    has_strayed: bool = False  # one lies inside them, but further off than rounding makes likely
    is_contradicted: bool = False  # one of those agrees with numpy, where the interpreter does not
    is_unseen: bool = False  # its sample has none of the wrong elements
    is_sampled: bool = False  # so that it may have missed a race
    is_recorded: bool = False  # the device is not at hand for a repeat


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
    testimony: InterpreterReport | None = None,
) -> tuple[Verdict, Diagnosis]:
    """`jobs` are those that ran; `unsteady` names those whose repeats differed.

    `whereabouts` says where the errors lie, for when there is no cause.
    """
    testimony = testimony or InterpreterReport()
    counts = "; ".join(map(_counted, disagreements))
    fix: tuple[str, ...] = ()
    if testimony.errors:
        verdict, diagnosis = blame_errors(testimony.errors)
        summary, fix = f"{diagnosis.summary}\n{counts}.", diagnosis.fix
    else:
        failed = {disagreement.job for disagreement in disagreements}
        verdict, reason = _by_agreement(jobs, failed, unsteady, excuse, testimony)
        summary = f"{counts}. {reason}"
    if isinstance(cause, str):
        cause = Cause(cause, cause)
    if cause:
        fix += (cause.fix,) if cause.fix else ()
        summary += "\n" + (cause_line(cause.text) if cause.is_replayed else f"cause: {cause.text}")
        return verdict, Diagnosis(summary, fix=fix, cause=cause.text, mistake=cause.name)
    if whereabouts:
        summary += f"\ncause: unexplained; the errors lie {whereabouts}"
    return verdict, Diagnosis(summary, fix=fix)


def blame_errors(errors: Sequence[Finding]) -> tuple[Verdict, Diagnosis]:
    """Undefined behaviour comes before what is legal but wrong."""
    first = min(errors, key=lambda each: RULES[each.rule].verdict != Verdict.INVALID)
    return RULES[first.rule].verdict, Diagnosis(str(first), fix=first.fix)


def _by_agreement(
    jobs: Sequence[Job],
    failed: set[str],
    unsteady: Sequence[str],
    excuse: str | None,
    said: InterpreterReport,
) -> tuple[Verdict, str]:
    witnesses = [job.label for job in jobs if job.label not in failed]
    suspects = [job for job in jobs if job.label in failed]
    agreement = f"{' and '.join(['numpy', *witnesses])} agree"
    is_shaders_own = failed <= {*said.judged} and not (
        said.departed or said.is_unseen or said.has_strayed
    )

    if unsteady and not is_shaders_own:
        return Verdict.FLAKY, f"Repeats of {' and '.join(unsteady)} on the same bytes differ."
    if said.is_contradicted:
        reason = "The device agrees with numpy, and by the specification the shader does not."
        return Verdict.SHADER_FAULT, reason
    if said.departed and said.is_sampled:
        return Verdict.SHADER_FAULT, ONLY_SAMPLED
    if said.departed:
        repeat = (
            "the recording could not be repeated here" if said.is_recorded else "the result repeats"
        )
        reason = (
            f"The interpreter finds the use legal, the device is outside its bounds, and {repeat}."
        )
        return Verdict.DRIVER_FAULT, reason
    if said.has_strayed:
        return Verdict.SHADER_FAULT, STRAYED
    if excuse:
        return Verdict.SHADER_FAULT, excuse
    if is_shaders_own and not witnesses:
        if all(job.path == PathName.INTERPRETER for job in suspects):
            return Verdict.SHADER_FAULT, "No driver took part: this is what the shader computes."
        return (
            Verdict.SHADER_FAULT,
            "That is within the interpreter's bounds: it is what the shader computes.",
        )
    if not witnesses:
        return Verdict.SHADER_FAULT, (
            "No shader on this device agrees with numpy, so nothing singles out the driver. "
            "Run the case on a second device."
        )
    if all(job.is_authors or job.label in said.judged for job in suspects):
        told = ", as the case calls it," * suspects[0].misinformed
        name = Path(suspects[0].shader.file).name
        return Verdict.SHADER_FAULT, f"Only {name}{told} differs; {agreement}."
    return Verdict.DRIVER_FAULT, f"The use is legal, the result repeats, and {agreement}."


def _counted(found: Disagreement) -> str:
    counts = ", ".join(f"{count:,} {symptom}" for symptom, count in found.counts.items())
    return f"{found.job}: {counts}" + f" in {found.output}" * bool(found.output)


def cause_line(cause: str) -> str:
    return f"cause: {cause}; this reproduces the output"


def with_cause(diagnosis: Diagnosis, found: Finding) -> Diagnosis:
    """Unless it has one."""
    if diagnosis.cause:
        return diagnosis
    summary = f"{diagnosis.summary.splitlines()[0]}\ncause: {found.message}"
    return replace(diagnosis, summary=summary, cause=found.message, mistake=found.rule)


def amended(diagnosis: Diagnosis, sentence: str) -> Diagnosis:
    """With one more sentence in front of the cause's line."""
    first, newline, rest = diagnosis.summary.partition("\n")
    return replace(diagnosis, summary=f"{first} {sentence}{newline}{rest}")
