"""Gives each job of a plan to its engines.

Our own shaders go straight to the device, since numpy and the other shaders vouch for them. The
user's code goes to the interpreter first. That is the reference for its values, and it also keeps
a shader that could fault or hang a GPU away from the device.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from coopcheck.base.errors import SourceError
from coopcheck.checking import interpretation, subgroup_sizes
from coopcheck.checking.executions import RECORDED, CheckContext, Execution, PlanRun
from coopcheck.checking.preparation import dispatch_of, obstacle_of, pinned, regions_of
from coopcheck.checking.subgroup_sizes import USUAL_SUBGROUP, can_tell, legal_sizes
from coopcheck.engines.engine import Engine, RefusalError, UnfinishedError
from coopcheck.engines.interface_check import require_fit
from coopcheck.engines.recorded import RecordedEngine
from coopcheck.engines.shader import module_of
from coopcheck.engines.vulkan.engine import Vulkan
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Job, Missing, Plan
from coopcheck.model.limits import first_obstacle
from coopcheck.model.outcome import Outcome
from coopcheck.model.rules import RULES
from coopcheck.model.verdict import PathName

NO_DEVICE = "the interpreter stands in for the device"
NOT_DISPATCHED = "the shader could fault or hang a GPU, so it was not dispatched"


def execute(plan: Plan, context: CheckContext, case_id: str) -> PlanRun:
    run = PlanRun(plan, plan.buffers(), context.ignored_rules)
    run.note(*plan.findings)
    run.missing += [job for job in plan.jobs if isinstance(job, Missing)]
    jobs = [job for job in plan.jobs if isinstance(job, Job)]
    to_interpret = [job for job in jobs if _needs_interpreter(job, plan, context)]
    prepared = [_PreparedJob.of(job, job in to_interpret, run, context) for job in jobs]
    run.missing += [Missing(each.job.path, each.obstacle) for each in prepared if each.obstacle]
    run.missing = [each for each in run.missing if each.path != PathName.INTERPRETER]
    if any(each.path == PathName.SOFTWARE for each in run.missing):
        # Without the software path as a control, our other shaders would prove nothing.
        prepared = [each for each in prepared if each.job.has_users_code]

    by_job = {}
    for each in _staggered(prepared, case_id):
        if each.job in to_interpret:
            by_job[each.job] = each.with_interpreter(is_only_one=len(to_interpret) == 1)
        else:
            by_job[each.job] = each.on_device()
    run.executions += [execution for each in prepared for execution in by_job[each.job]]
    return run


def interpret_in_full(run: PlanRun, failed: Sequence[Execution], context: CheckContext) -> None:
    """Completes every sample, and interprets the failed executions that have no reference yet."""
    for sample in filter(interpretation.is_sample, run.interpreted):
        whole = interpretation.again(sample, workgroups="all")
        sample.outcome, sample.engine = whole.outcome, whole.engine
        run.note(*whole.outcome.findings)
    for execution in (each for each in failed if not (each.is_interpreted or each.reference)):
        job, dispatch = execution.job, execution.dispatch
        dispatch = replace(dispatch, regions=regions_of(run.plan, job, run.buffers))
        size = dispatch.subgroup_size or context.device.info.subgroup_size
        job = replace(job, path=PathName.INTERPRETER, variant=job.label)
        try:
            execution.reference = interpretation.interpret(job, dispatch, size)
        except (RefusalError, SourceError) as error:  # an optimiser's output may not be valid
            _note_refusal(run, error)
            continue
        run.executions.append(execution.reference)
        run.note(*execution.reference.outcome.findings)


def _needs_interpreter(job: Job, plan: Plan, context: CheckContext) -> bool:
    if context.device.info.is_interpreted or job.whole_dispatch:
        return True
    return job.has_users_code and not (context.is_built_in or plan.is_screening)


def _note_refusal(run: PlanRun, error: Exception) -> None:
    text = f"not checked for undefined behaviour: {error}"
    run.note(Finding(rule="undecided", level=Level.WARNING, message=text))
    run.missing.append(Missing(PathName.INTERPRETER, str(error)))


@dataclass
class _PreparedJob:
    job: Job
    dispatch: Dispatch
    obstacle: str | None  # why this device must not be given it
    run: PlanRun
    context: CheckContext

    @classmethod
    def of(
        cls, job: Job, is_interpreted: bool, run: PlanRun, context: CheckContext
    ) -> "_PreparedJob":
        with_lines = replace(job, shader=replace(job.shader, debug=True)) if is_interpreted else job
        dispatch, info = dispatch_of(with_lines, run.buffers, context.device), context.device.info
        if job.whole_dispatch and not (run.plan.recording or dispatch.subgroup_size):
            dispatch = pinned(dispatch, job, info)
        if is_interpreted and not job.whole_dispatch:
            dispatch = replace(dispatch, regions=regions_of(run.plan, job, run.buffers))
            if job.shader.authored:
                require_fit(module_of(dispatch)[0], dispatch)
        obstacle = (
            obstacle_of(dispatch, info) if job.has_users_code else first_obstacle(dispatch, info)
        )
        return cls(job, dispatch, obstacle, run, context)

    def on_device(self) -> list[Execution]:
        if self.obstacle:
            return []
        try:
            return [self._execution(self.job, Vulkan(self.context.device))]
        except RefusalError as error:
            self.run.missing.append(Missing(self.job.path, str(error)))
            return []

    def with_interpreter(self, is_only_one: bool) -> list[Execution]:
        if self.obstacle and not self.job.has_users_code:
            return []
        variant = "" if is_only_one else self.job.label.removeprefix(PathName.INTERPRETER).strip()
        try:
            reference = self._interpret(
                replace(self.job, path=PathName.INTERPRETER, variant=variant)
            )
        except RefusalError as error:
            _note_refusal(self.run, error)
            # With no reference at all, there would be nothing to compare the device with.
            has_reference = any(output.source for output in self.run.plan.outputs)
            if isinstance(error, UnfinishedError) or not has_reference:
                return []
            return self._after_interpreter(self._subgroup_size(), None)

        on_device = self._after_interpreter(interpretation.size_of(reference), reference)
        for execution in on_device:
            execution.reference = reference
        return [reference, *on_device] if self.job.whole_dispatch else [*on_device, reference]

    @property
    def _stated_size(self) -> int:
        """The subgroup size that the case requires, or 0."""
        return self.job.subgroup_size or (
            0 if self.job.whole_dispatch else self.dispatch.subgroup_size
        )

    def _subgroup_size(self) -> int:
        recording, info = self.run.plan.recording, self.context.device.info
        if self._stated_size:
            return self._stated_size
        if recording:
            return recording.device.subgroup_size
        if not (info.is_interpreted or self.obstacle):
            return info.subgroup_size
        legal = legal_sizes(self.dispatch)
        asked = [size for size in self.context.options.subgroup_sizes if size in legal]
        candidates = asked or legal[::-1]
        return info.subgroup_size if info.subgroup_size in candidates else candidates[0]

    def _interpret(self, job: Job) -> Execution:
        run, context, dispatch, size = self.run, self.context, self.dispatch, self._subgroup_size()
        size_is_free = job.has_users_code and not self._stated_size
        info = run.plan.recording.device if run.plan.recording else context.device.info
        # A shader with another device's matrix shapes was written for that device's subgroups too.
        is_for_other_device = (
            size_is_free
            and not (run.plan.recording or context.options.subgroup_sizes)
            and USUAL_SUBGROUP in legal_sizes(dispatch)
            and can_tell(dispatch, size, USUAL_SUBGROUP)
            and subgroup_sizes.is_for_other_matrices(dispatch, info)
        )
        if is_for_other_device and self.obstacle:
            size = USUAL_SUBGROUP
        execution = interpretation.interpret(job, dispatch, size, context)
        if is_for_other_device and not (self.obstacle or interpretation.is_right(execution, run)):
            size = USUAL_SUBGROUP
            execution = interpretation.again(execution, subgroup_size=size)

        for found in execution.outcome.findings:
            if size_is_free and can_tell(dispatch, size, 2 * size):
                found = replace(found, context=(*found.context, f"with subgroups of {size}"))
            run.note(found)
        if size_is_free:
            subgroup_sizes.try_other_sizes(execution, run, context, info)
        return execution

    def _after_interpreter(self, size: int, reference: Execution | None) -> list[Execution]:
        """The device's execution, or the one that a capture recorded, if there can be one."""
        info, recording = self.context.device.info, self.run.plan.recording
        if self.job.path == PathName.INTERPRETER:
            return []
        reason = self.obstacle or self._reason_not_to_dispatch(size, reference)
        if recording and (info.is_interpreted or not self.context.options.replay):
            if recording.outcome:
                can_repeat = not reason and _driver(info) == _driver(recording.device)
                return [self._recorded(recording.outcome, can_repeat)]
            reason = "the program ended during this dispatch"
        if reason and not self.obstacle:
            path = PathName.HARDWARE if info.is_interpreted else self.job.path
            self.run.missing.append(Missing(path, reason))
        return [] if reason else self.on_device()

    def _reason_not_to_dispatch(self, size: int, reference: Execution | None) -> str | None:
        info = self.context.device.info
        if info.is_interpreted:
            return NO_DEVICE
        # These are the interpreter's own findings, since an ignored error is as dangerous as ever.
        findings = reference.outcome.findings if reference else ()
        if any(each.level == Level.ERROR and RULES[each.rule].endangers for each in findings):
            return NOT_DISPATCHED
        device_size = self.dispatch.subgroup_size or info.subgroup_size
        if can_tell(self.dispatch, size, device_size):
            return f"the shader needs subgroups of {size}, not {device_size}"
        return None

    def _recorded(self, outcome: Outcome, can_repeat: bool) -> Execution:
        """It has run already, whatever stands in its way on this device."""
        self.run.missing[:] = [each for each in self.run.missing if each.path != self.job.path]
        job = replace(self.job, variant=RECORDED)
        execution = self._execution(job, RecordedEngine(self.dispatch, outcome))
        if can_repeat:
            execution.engine = Vulkan(self.context.device)
        return execution

    def _execution(self, job: Job, engine: Engine) -> Execution:
        dispatch = self.dispatch if job is self.job else replace(self.dispatch, label=job.label)
        return Execution(job, dispatch, self.run.kept_once(engine.run(dispatch)), engine)


def _driver(info: DeviceInfo) -> tuple[str, str]:
    return info.name, info.driver_version


def _staggered(jobs: Sequence[_PreparedJob], case_id: str) -> list[_PreparedJob]:
    """Cases that share pipelines start at different ones, so that workers compile side by side."""
    control, others = jobs[:1], jobs[1:]
    first = zlib.crc32(case_id.encode(errors="replace")) % max(1, len(others))
    return [*control, *others[first:], *others[:first]]
