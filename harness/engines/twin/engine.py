"""The twin as an engine: fast, but compiled by the very driver that is under suspicion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from msgspec.structs import replace

from harness.engines.engine import Executor, RefusalError
from harness.engines.shader import Constants, can_require_size, constant_values
from harness.engines.twin import record
from harness.engines.twin.program import Program, Twin
from harness.engines.twin.subgroups import can_tell_size
from harness.engines.twin.violation import explain
from harness.engines.twin.workshop import Settings
from harness.engines.vulkan.engine import Vulkan
from harness.lint.finding import Finding
from harness.lint.support import beyond_limits
from harness.model.dispatch import Dispatch
from harness.model.jobs import Shader
from harness.model.outcome import Outcome
from harness.spirv import reader
from harness.spirv.specialize import workgroup_size
from harness.spirv.tools import installed

CUT_SHORT = (
    "this device ended the twin's loops early (an old lavapipe allows 65,535 iterations): "
    "use a newer driver or smaller sizes"
)


@dataclass(frozen=True)
class TwinEngine:
    device: Executor
    subgroup_size: int  # as the shader is to see it
    otherwise: bool = False
    watches_shared: bool = False

    def run(self, dispatch: Dispatch) -> Outcome:
        outcome, violation = self.run_with_violation(dispatch)
        return Outcome(outcome.buffers, [violation.reported()] if violation else [])

    def run_with_violation(self, original: Dispatch) -> tuple[Outcome, Finding | None]:
        program, twin = self._program(original), self.twin(original)
        workgroup, real = (
            workgroup_size(program.module, program.entry),
            twin.settings.device_subgroup,
        )
        can_require = can_require_size(self.device.info, real, workgroup)
        dispatch = twin.dispatch(original, _sizes(original))
        dispatch = replace(dispatch, subgroup_size=real * can_require, full_subgroups=None)
        if obstacle := dispatch.obstacle(self.device.info):
            raise RefusalError(obstacle)
        buffers = dict(Vulkan(self.device).run(dispatch).buffers)
        if record.was_cut_short(noted := buffers.pop(len(original.buffers))):
            raise RefusalError(CUT_SHORT)
        if not (report := record.first_report(noted)):
            return Outcome(buffers), None
        describe = partial(_describe, original)
        return Outcome(buffers), explain(
            program.module, twin.sites, report, original.groups, describe
        )

    def twin(self, dispatch: Dispatch) -> Twin:
        info, program, wanted = self.device.info, self._program(dispatch), self.subgroup_size
        real = wanted if wanted in info.offered_subgroups else info.subgroup_size
        if not can_tell_size(program.module, program.entry, min(real, wanted)):
            wanted = real
        if wanted < real:
            raise RefusalError(f"this device has no subgroups of {wanted}")
        for finding in beyond_limits(program.module, program.entry, info):
            raise RefusalError(finding.text)
        if dispatch.robust or any(dispatch.base_group) or not _is_flat(dispatch):
            raise RefusalError("the twin takes only whole buffers in set 0, without robust access")
        settings = Settings(
            buffers=len(dispatch.buffers),
            push_bytes=4 * dispatch.push_words,
            device_subgroup=real,
            subgroup=wanted,
            in_lock_step=info.driver == "llvmpipe",
            otherwise=self.otherwise,
            watches_shared=self.watches_shared,
        )
        return program.twin(settings)

    def _program(self, dispatch: Dispatch) -> Program:
        constants = tuple(dispatch.specialization.items())
        return _program(
            self.device.compile, dispatch.spirv, dispatch.source, constants, dispatch.entry
        )


@lru_cache(maxsize=16)
def _program(
    compile: Callable[[Shader], bytes], spirv: bytes, file: str, constants: Constants, entry: str
) -> Program:
    values = constant_values(reader.load(spirv, file), dict(constants))
    return Program(installed(), compile, spirv, file, values, entry)


def _is_flat(dispatch: Dispatch) -> bool:
    return all(
        (each.set, each.element, each.offset, each.size, each.buffer)
        == (0, 0, 0, None, each.binding)
        and each.kind in ("storage", "uniform")
        for each in dispatch.descriptors
    )


def _sizes(dispatch: Dispatch) -> tuple[int, ...]:
    ends = [region.end for region in dispatch.regions] or [None] * len(dispatch.buffers)
    return tuple(
        len(b) if end is None else end for b, end in zip(dispatch.buffers, ends, strict=True)
    )


def _describe(dispatch: Dispatch, binding: int) -> tuple[str, int]:
    if binding >= len(dispatch.buffers):
        return "its array", 0
    name = dispatch.regions[binding].name if dispatch.regions else binding
    return f"buffer {name}", _sizes(dispatch)[binding]
