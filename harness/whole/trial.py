"""One run of the twin and the original at one subgroup size, and whose fault a difference is."""

import dataclasses
import hashlib
from functools import cached_property, partial

import numpy as np
from msgspec.structs import replace

from harness.check import REPEATS
from harness.compare import Comparison
from harness.device.dispatch import Dispatch
from harness.device.session import Executor
from harness.diagnosis import Diagnosis
from harness.lint.finding import Finding
from harness.lint.support import beyond_limits, shared_bytes, unsupported
from harness.plan.buffers import POISON
from harness.plan.jobs import Job, Missing, Shader
from harness.result import Result
from harness.twin import record
from harness.twin.subgroups import can_tell_size
from harness.twin.workshop import RefusalError, Settings
from harness.verdict import PathName, Verdict
from harness.whole.outputs import Yardstick, default_tolerance
from harness.whole.rig import Rig
from harness.whole.violation import explain

_JOB = partial(Job, shader=Shader(""), push=(), groups=(1, 1, 1), tile=(16, 16))
TWIN, ORIGINAL = _JOB(path=PathName.SOFTWARE, variant="twin"), _JOB(path=PathName.HARDWARE)

CUT_SHORT = (
    "this device ended the twin's loops early (lavapipe allows 65,535 iterations in all): "
    "use smaller sizes or tiles"
)
NOT_COMPARED = (
    "The sanitizer found nothing. With no reference and no original, no value was compared."
)
LEFT_OPEN = (
    "A second twin gives other values, so the result depends on what the specification leaves "
    "open: a matrix that is not initialised, which invocation holds an element, the order of a sum "
    "or a reduction, two stores to one address, or padding at the end of a block."
)

Compared = list[dict[str, Comparison]]  # for each output buffer, by job


class _ViolationError(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def skipped(blank: Result, reason: str) -> Result:
    missing = (Missing(PathName.SOFTWARE, reason.partition("\n")[0]),)
    return replace(blank, verdict=Verdict.SKIP, missing=missing, diagnosis=Diagnosis(reason))


def found_invalid(blank: Result, finding: Finding) -> Result:
    verdict = Verdict.SHADER_FAULT if finding.is_legal else Verdict.INVALID
    return replace(blank, verdict=verdict, diagnosis=Diagnosis(str(finding), fix=finding.fix))


class Trial:
    def __init__(self, blank: Result, rig: Rig, device: Executor, subgroup: int) -> None:
        self._blank, self._rig, self._device, info = blank, rig, device, device.info
        self._module, self._entry = rig.program.module, rig.program.entry
        can_require = info.can_require_subgroup_size
        real = subgroup if can_require and subgroup in info.subgroup_sizes else info.subgroup_size
        self._required = real if can_require else 0
        self._original = rig.dispatch(self._required)
        self._settings = Settings(
            buffers=len(self._original.buffers),
            push_bytes=4 * self._original.push_words,
            device_subgroup=real,
            subgroup=subgroup
            if can_tell_size(self._module, self._entry, min(real, subgroup))
            else real,
            moved=rig.push.moved,
        )

    @cached_property
    def obstacle(self) -> str | None:
        """Why the original cannot run here."""
        wanted, real = self._settings.subgroup, self._settings.device_subgroup
        info = replace(self._device.info, subgroup_size=real)
        found = unsupported(self._module, self._entry, self._original.spirv, info)
        reasons = [each.text for each in found] + [self._original.obstacle(info)]
        reasons += [f"the shader needs subgroups of {wanted}, not {real}"] * (wanted != real)
        return next(filter(None, reasons), None)

    @cached_property
    def result(self) -> Result:
        try:
            return self._compare()
        except RefusalError as error:
            return skipped(self._blank, str(error))
        except _ViolationError as error:
            ran = replace(self._blank, paths=(TWIN.path,), jobs=(TWIN.label,))
            return found_invalid(ran, error.finding)

    def _twin_dispatch(self, original: Dispatch, settings: Settings) -> Dispatch:
        if settings.subgroup < settings.device_subgroup:
            raise RefusalError(f"this device has no subgroups as small as {settings.subgroup}")
        for finding in beyond_limits(self._module, self._entry, self._device.info):
            raise RefusalError(finding.text)
        dispatch = self._rig.program.twin(settings).dispatch(original, self._rig.sizes())
        if obstacle := dispatch.obstacle(self._device.info):
            raise RefusalError(obstacle)
        return dispatch

    def _run(self, job: Job, padding: int = POISON, otherwise: bool = False) -> list[bytes]:
        rig, settings = self._rig, dataclasses.replace(self._settings, otherwise=otherwise)
        dispatch = self._original if padding == POISON else rig.dispatch(self._required, padding)
        if job == TWIN:
            dispatch = self._twin_dispatch(dispatch, settings)
        buffers, rest = rig.split(dispatch, self._device.run(dispatch, job.label))
        if job == TWIN and record.was_cut_short(rest):
            raise RefusalError(CUT_SHORT)
        if job == TWIN and (report := record.first_report(rest)):
            sites = rig.program.twin(settings).sites
            raise _ViolationError(explain(self._module, sites, report, rig.groups, self._describe))
        return buffers

    def _describe(self, binding: int) -> tuple[str, int]:
        if name := self._rig.name_of(binding):
            return f"buffer {name}", self._rig.sizes()[binding]
        is_bound = binding < self._settings.buffers
        return (
            f"binding {binding}, for which the case has no buffer" if is_bound else "its array",
            0,
        )

    def _yardsticks(self, twin: list[bytes], by_twin: bool = False) -> list[Yardstick]:
        tolerance = default_tolerance(self._module, self._entry)
        pairs = zip(self._rig.outputs, twin, strict=True)
        return [Yardstick(contents, buffer, tolerance, by_twin) for contents, buffer in pairs]

    def _compare(self) -> Result:
        ran = {TWIN: self._run(TWIN)}  # first, so that an invalid shader never reaches the hardware
        if not self.obstacle:
            ran[ORIGINAL] = self._run(ORIGINAL)
        sticks = self._yardsticks(ran[TWIN])
        compared = [
            {job.label: stick.compare(buffers[at]) for job, buffers in ran.items()}
            for at, stick in enumerate(sticks)
        ]
        counted = [stick for stick in sticks if stick.has_reference or ORIGINAL in ran]
        spirv = {TWIN: self._rig.program.twin(self._settings).spirv, ORIGINAL: self._original.spirv}
        numpy = [PathName.NUMPY] * any(stick.has_reference for stick in sticks)
        result = replace(
            self._blank,
            verdict=Verdict.SOFTWARE_ONLY if self.obstacle else Verdict.PASS,
            paths=(*numpy, *(job.path for job in ran)),
            jobs=tuple(job.label for job in ran),
            missing=(Missing(ORIGINAL.path, self.obstacle),) if self.obstacle else (),
            elements=sum(stick.output.elements for stick in counted),
            diagnosis=None if counted else Diagnosis(NOT_COMPARED),
            inputs_hash=_hash(*self._original.buffers),
            spirv_hashes={job.label: _hash(spirv[job]) for job in ran},
            output_hashes={job.label: _hash(*buffers) for job, buffers in ran.items()},
        )
        failed = [job for job in ran if not all(each[job.label].agrees for each in compared)]
        return self._investigate(result, ran, failed, sticks, compared) if failed else result

    def _investigate(
        self,
        result: Result,
        ran: dict[Job, list[bytes]],
        failed: list[Job],
        sticks: list[Yardstick],
        compared: Compared,
    ) -> Result:
        unsteady = [job for job in ran if any(self._run(job) != ran[job] for _ in range(REPEATS))]
        verdict, reason = self._blame(ran, failed, unsteady, PathName.NUMPY in result.paths)
        if verdict == Verdict.SKIP:
            return skipped(self._blank, reason)

        # An output that changes by itself says nothing about the padding.
        unpoisoned = {job: ran[job] if unsteady else self._run(job, padding=0) for job in failed}
        disagreements, findings, heat_map, mismatches = [], [], None, 0
        for at, (stick, by_job) in enumerate(zip(sticks, compared, strict=True)):
            for job in (job for job in failed if not by_job[job.label].agrees):
                found = stick.disagreement(job, by_job, partial(bytes, unpoisoned[job][at]))
                counts = ", ".join(f"{n:,} {symptom}" for symptom, n in found.counts.items())
                disagreements.append(found)
                findings.append(f"{job.label}: {counts} in {stick.name}")
            wrong = np.logical_or.reduce([each.wrong for each in by_job.values()])
            outside = np.unique(np.concatenate([each.outside for each in by_job.values()]))
            mismatches += int(wrong.sum()) + outside.size
            if wrong.any() and not heat_map:
                heat_map = stick.heat_map(wrong, failed[-1], by_job)
        return replace(
            result,
            verdict=verdict,
            mismatches=mismatches,
            diagnosis=Diagnosis(f"{'; '.join(findings)}. {reason}"),
            disagreements=tuple(disagreements),
            heat_map=heat_map,
        )

    def _blame(
        self,
        ran: dict[Job, list[bytes]],
        failed: list[Job],
        unsteady: list[Job],
        has_reference: bool,
    ) -> tuple[Verdict, str]:
        if unsteady:
            labels = " and ".join(job.label for job in unsteady)
            return Verdict.FLAKY, f"Repeats of {labels} on the same bytes differ."
        like_twin = partial(_all_alike, self._yardsticks(ran[TWIN], by_twin=True))
        try:
            if not like_twin(self._run(TWIN, otherwise=True)):
                return Verdict.SHADER_FAULT, LEFT_OPEN
        except _ViolationError as error:
            return Verdict.SHADER_FAULT, f"{LEFT_OPEN}\n{error.finding}"
        if ORIGINAL not in ran:
            return (
                Verdict.SHADER_FAULT,
                "The twin uses no matrix instruction, so this is what the shader computes.",
            )
        if like_twin(ran[ORIGINAL]):
            return (
                Verdict.SHADER_FAULT,
                "The original and its twin agree, so this is what the shader computes.",
            )
        if ORIGINAL not in failed:
            return (
                Verdict.SKIP,
                "the original agrees with numpy, and its twin does not on this device",
            )
        if TWIN in failed:
            return (
                Verdict.SHADER_FAULT,
                "Neither agrees with numpy, so nothing singles out the driver.",
            )
        agreement = "numpy and two twins agree" if has_reference else "two twins agree"
        reason = f"The sanitizer finds the use legal, the result repeats, and {agreement}."
        if shared_bytes(self._module, self._entry):
            reason += " It does not look for missing barriers."
        return Verdict.DRIVER_FAULT, reason


def _all_alike(sticks: list[Yardstick], buffers: list[bytes]) -> bool:
    pairs = zip(sticks, buffers, strict=True)
    return not any(stick.compare(buffer).wrong.any() for stick, buffer in pairs)


def _hash(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]
