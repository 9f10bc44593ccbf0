"""Dispatches a whole shader and its twins at one subgroup size."""

import dataclasses
from functools import cached_property, partial

from msgspec.structs import replace

from harness.base.verdict import PathName
from harness.engines.twin import record
from harness.engines.twin.subgroups import can_tell_size
from harness.engines.twin.violation import explain
from harness.engines.twin.workshop import RefusalError, Settings
from harness.engines.vulkan.session import Executor
from harness.kinds.mounting.rig import Rig
from harness.lint.finding import Finding
from harness.lint.support import beyond_limits, unsupported
from harness.model.buffers import POISON
from harness.model.jobs import Job, Shader

_JOB = partial(Job, shader=Shader(""), push=(), groups=(1, 1, 1), tile=(16, 16))
TWIN, ORIGINAL = _JOB(path=PathName.SOFTWARE, variant="twin"), _JOB(path=PathName.HARDWARE)

CUT_SHORT = (
    "this device ended the twin's loops early (an old lavapipe allows 65,535 iterations): "
    "use a newer driver or smaller sizes"
)
# The bridge enables what these need. Names that start with one of them are meant.
_CAPABILITIES = (
    *("Shader", "Matrix", "Int8", "Int16", "Int64", "Float16", "Float64", "BFloat16", "Float8"),
    *("StorageBuffer8", "StorageBuffer16", "StorageUniformBufferBlock16", "StorageUniform16"),
    *("UniformAndStorageBuffer", "VulkanMemoryModel", "PhysicalStorageBuffer", "DotProduct"),
    *("GroupNonUniform", "CooperativeMatrix", "TensorAddressing"),
    *("DenormPreserve", "SignedZeroInfNanPreserve", "RoundingModeRTE"),
)
_LOOKALIKES = ("Int64Atomics", "Int64Image", "GroupNonUniformRotate", "GroupNonUniformPartitioned")


class ViolationError(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Runs:
    def __init__(self, rig: Rig, device: Executor, subgroup: int) -> None:
        self.rig, self._device, info = rig, device, device.info
        self.module, self.entry = rig.program.module, rig.program.entry
        can_require = info.can_require_subgroup_size
        real = subgroup if can_require and subgroup in info.subgroup_sizes else info.subgroup_size
        self._required = real if can_require else 0
        self.dispatch = rig.dispatch(self._required)  # of the original
        matters = can_tell_size(self.module, self.entry, min(real, subgroup))
        self._settings = Settings(
            buffers=len(self.dispatch.buffers),
            push_bytes=4 * self.dispatch.push_words,
            device_subgroup=real,
            subgroup=subgroup if matters else real,
            moved=rig.push.moved,
            in_lock_step=info.driver == "llvmpipe",
        )

    @cached_property
    def obstacle(self) -> str | None:
        """Why the original cannot run here."""
        wanted, real = self._settings.subgroup, self._settings.device_subgroup
        info = replace(self._device.info, subgroup_size=real)
        found = unsupported(self.module, self.entry, self.dispatch.spirv, info)
        reasons = [each.text for each in found] + [self.dispatch.obstacle(info)]
        reasons += [f"the shader needs subgroups of {wanted}, not {real}"] * (wanted != real)
        return next(filter(None, reasons), None)

    def spirv(self, job: Job) -> bytes:
        return self.rig.program.twin(self._settings).spirv if job == TWIN else self.dispatch.spirv

    def run(
        self, job: Job, padding: int = POISON, otherwise: bool = False, watches_shared: bool = False
    ) -> list[bytes]:
        """The output buffers. A twin raises what its sanitizer finds."""
        rig, info = self.rig, self._device.info
        dispatch = self.dispatch if padding == POISON else rig.dispatch(self._required, padding)
        if job == ORIGINAL:
            return rig.split(dispatch, self._device.run(dispatch, job.label))[0]

        if self._settings.subgroup < self._settings.device_subgroup:
            raise RefusalError(f"this device has no subgroups of {self._settings.subgroup}")
        for finding in beyond_limits(self.module, self.entry, info):
            raise RefusalError(finding.text)
        variant = dataclasses.replace(
            self._settings, otherwise=otherwise, watches_shared=watches_shared
        )
        twin = rig.program.twin(variant)
        dispatch = twin.dispatch(dispatch, rig.sizes())
        for name in (each.args[0] for each in self.module.in_preamble("OpCapability")):
            if not name.startswith(_CAPABILITIES) or name.startswith(_LOOKALIKES):
                raise RefusalError(f"coopcheck does not enable the capability {name}")
        if obstacle := dispatch.obstacle(info):
            raise RefusalError(obstacle)
        buffers, rest = rig.split(dispatch, self._device.run(dispatch, job.label))
        if record.was_cut_short(rest):
            raise RefusalError(CUT_SHORT)
        if report := record.first_report(rest):
            raise ViolationError(
                explain(self.module, twin.sites, report, rig.groups, self._describe)
            )
        return buffers

    def _describe(self, binding: int) -> tuple[str, int]:
        if name := self.rig.name_of(binding):
            return f"buffer {name}", self.rig.sizes()[binding]
        if binding < self._settings.buffers:
            return f"binding {binding}, for which the case has no buffer", 0
        return "its array", 0
