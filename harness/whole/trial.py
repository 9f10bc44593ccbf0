"""Runs the twin and then the original, and makes a result of what they give."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from harness.base.verdict import PathName, Verdict
from harness.check.blame import Diagnosis
from harness.check.flow import REPEATS
from harness.check.result import Result, short_hash
from harness.engines.twin.workshop import RefusalError
from harness.lint.finding import Finding
from harness.model.jobs import Job, Missing
from harness.numerics.compare import Comparison
from harness.whole.blame import blame
from harness.whole.outputs import Yardstick, yardsticks
from harness.whole.runs import ORIGINAL, TWIN, Runs, ViolationError

NOT_COMPARED = (
    "The sanitizer found nothing. With no reference and no original, nothing was compared."
)


def skipped(blank: Result, reason: str) -> Result:
    missing = (Missing(PathName.SOFTWARE, reason.partition("\n")[0]),)
    return replace(blank, verdict=Verdict.SKIP, missing=missing, diagnosis=Diagnosis(reason))


def objected(blank: Result, finding: Finding) -> Result:
    verdict = Verdict.SHADER_FAULT if finding.is_legal else Verdict.INVALID
    return replace(blank, verdict=verdict, diagnosis=Diagnosis(str(finding), fix=finding.fix))


def trial(blank: Result, runs: Runs) -> Result:
    try:
        return _compare(blank, runs)
    except RefusalError as error:
        return skipped(blank, str(error))
    except ViolationError as error:
        return objected(replace(blank, paths=(TWIN.path,), jobs=(TWIN.label,)), error.finding)


def _compare(blank: Result, runs: Runs) -> Result:
    ran = {TWIN: runs.run(TWIN)}  # first, so that an invalid shader never reaches the hardware
    if not runs.obstacle:
        ran[ORIGINAL] = runs.run(ORIGINAL)
    compared = {
        stick: {job.label: stick.compare(buffers[at]) for job, buffers in ran.items()}
        for at, stick in enumerate(yardsticks(runs.rig, ran[TWIN]))
    }
    counted = [stick for stick in compared if stick.has_reference or ORIGINAL in ran]
    numpy = [PathName.NUMPY] * any(stick.has_reference for stick in compared)
    result = replace(
        blank,
        verdict=Verdict.SOFTWARE_ONLY if runs.obstacle else Verdict.PASS,
        paths=(*numpy, *(job.path for job in ran)),
        jobs=tuple(job.label for job in ran),
        missing=(Missing(ORIGINAL.path, runs.obstacle),) if runs.obstacle else (),
        elements=sum(stick.output.elements for stick in counted),
        diagnosis=_caveat(list(compared), counted),
        inputs_hash=short_hash(*runs.dispatch.buffers),
        spirv_hashes={job.label: short_hash(runs.spirv(job)) for job in ran},
        output_hashes={job.label: short_hash(*buffers) for job, buffers in ran.items()},
    )
    failed = [job for job in ran if not all(each[job.label].agrees for each in compared.values())]
    if not failed:
        return result
    unsteady = [job for job in ran if any(runs.run(job) != ran[job] for _ in range(REPEATS))]
    verdict, diagnosis = blame(runs, ran, failed, unsteady)
    if verdict == Verdict.SKIP:
        return skipped(blank, diagnosis.summary)
    # An output that changes by itself says nothing about the padding.
    unpoisoned = {job: ran[job] if unsteady else runs.run(job, padding=0) for job in failed}
    return _with_evidence(replace(result, verdict=verdict), diagnosis, compared, unpoisoned)


def _caveat(sticks: list[Yardstick], counted: list[Yardstick]) -> Diagnosis | None:
    """What an agreement leaves unsaid."""
    notes = [NOT_COMPARED] * (not counted)
    for stick in (stick for stick in sticks if not stick.has_reference):
        if count := int(np.isnan(stick.output.expected).sum()):
            notes.append(f"The twin leaves {count:,} elements of {stick.name} unwritten or NaN.")
    return Diagnosis(" ".join(notes)) if notes else None


def _with_evidence(
    result: Result,
    diagnosis: Diagnosis,
    compared: dict[Yardstick, dict[str, Comparison]],
    unpoisoned: dict[Job, list[bytes]],
) -> Result:
    disagreements, findings, heat_map, mismatches = [], [], None, 0
    for at, (stick, by_job) in enumerate(compared.items()):
        for job in (job for job in unpoisoned if not by_job[job.label].agrees):
            found = stick.disagreement(job, by_job, partial(bytes, unpoisoned[job][at]))
            counts = ", ".join(f"{n:,} {symptom}" for symptom, n in found.counts.items())
            disagreements.append(found)
            findings.append(f"{job.label}: {counts} in {stick.name}")
        wrong = np.logical_or.reduce([each.wrong for each in by_job.values()])
        outside = np.unique(np.concatenate([each.outside for each in by_job.values()]))
        mismatches += int(wrong.sum()) + outside.size
        if wrong.any() and not heat_map:
            heat_map = stick.heat_map(wrong, TWIN, by_job)
    return replace(
        result,
        mismatches=mismatches,
        diagnosis=replace(diagnosis, summary=f"{'; '.join(findings)}. {diagnosis.summary}"),
        disagreements=tuple(disagreements),
        heat_map=heat_map,
    )
