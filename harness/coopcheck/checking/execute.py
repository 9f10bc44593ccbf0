"""Gives each job of a plan to its engines. The user's code meets the interpreter first."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from coopcheck.checking import interpretation
from coopcheck.checking.executions import RECORDED, CheckContext, Execution, PlanRun
from coopcheck.checking.interpretation import USUAL_SUBGROUP, can_tell, interpret, is_right
from coopcheck.checking.preparation import dispatch_of, obstacle_of, pinned, regions_of
from coopcheck.engines.engine import Engine, RefusalError
from coopcheck.engines.interface_check import require_fit
from coopcheck.engines.recorded import RecordedEngine
from coopcheck.engines.shader import module_of
from coopcheck.engines.vulkan.engine import Vulkan
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Job, Missing, Plan
from coopcheck.model.outcome import Outcome
from coopcheck.model.rules import RULES
from coopcheck.model.verdict import PathName

NO_DEVICE = "the interpreter stands in for the device"
NOT_DISPATCHED = "the shader could fault or hang a GPU, so it was not dispatched"


def conduct(plan: Plan, context: CheckContext, case_id: str) -> PlanRun:
    plan_run = PlanRun(plan, plan.buffers(), context.check_options.ignore)
    plan_run.missing += [job for job in plan.jobs if isinstance(job, Missing)]
    info, jobs = context.device.info, [job for job in plan.jobs if isinstance(job, Job)]
    interprets_all = info.is_interpreted or context.interprets_ours
    foreign = [job for job in jobs if job.call or (job.has_users_code and not context.is_built_in)]
    watched = jobs if interprets_all else foreign
    entries = [_Entry.of(job, job in watched, plan_run, context) for job in jobs]
    plan_run.missing += [Missing(e.job.path, e.obstacle) for e in entries if e.obstacle]
    plan_run.missing = [each for each in plan_run.missing if each.path != PathName.INTERPRETER]
    if any(each.path == PathName.SOFTWARE for each in plan_run.missing):
        entries = [entry for entry in entries if entry.job.has_users_code]

    executions = {}
    for entry in _in_turn(entries, case_id):
        name = entry.job.label.removeprefix(PathName.INTERPRETER).strip() * (len(watched) > 1)
        executions[entry.job] = (
            entry.with_interpreter(name) if entry.job in watched else entry.plain()
        )
    plan_run.executions += [execution for entry in entries for execution in executions[entry.job]]
    return plan_run


@dataclass
class _Entry:
    job: Job
    dispatch: Dispatch
    obstacle: str | None
    plan_run: PlanRun
    context: CheckContext

    @classmethod
    def of(cls, job: Job, is_watched: bool, plan_run: PlanRun, context: CheckContext) -> "_Entry":
        with_lines = replace(job, shader=replace(job.shader, debug=True)) if is_watched else job
        dispatch, info = (
            dispatch_of(with_lines, plan_run.buffers, context.device),
            context.device.info,
        )
        if job.call and not (plan_run.plan.recording or dispatch.subgroup_size):
            dispatch = pinned(dispatch, job, info)
        if is_watched and not job.call:
            dispatch = replace(dispatch, regions=regions_of(plan_run.plan, job, plan_run.buffers))
            if job.shader.authored:
                require_fit(module_of(dispatch)[0], dispatch)
        obstacle = obstacle_of(dispatch, info) if job.has_users_code else dispatch.obstacle(info)
        return cls(job, dispatch, obstacle, plan_run, context)

    def plain(self) -> list[Execution]:
        try:
            return [] if self.obstacle else [self._execution(self.job, Vulkan(self.context.device))]
        except RefusalError as error:
            self.plan_run.missing.append(Missing(self.job.path, str(error)))
            return []

    def with_interpreter(self, name: str) -> list[Execution]:
        if self.obstacle and not self.job.has_users_code:
            return []
        reference, size = None, self._subgroup_size()
        try:
            reference = self._interpreted(
                replace(self.job, path=PathName.INTERPRETER, variant=name), size
            )
            size = interpretation.size_of(reference)
        except RefusalError as error:
            text = f"not checked for undefined behaviour: {error}"
            self.plan_run.note(Finding(rule="undecided", level=Level.WARNING, message=text))
            self.plan_run.missing.append(Missing(PathName.INTERPRETER, str(error)))

        executions = [reference] if reference else []
        if executions or not self.job.call:  # nothing else vouches for a whole shader
            executions = self._on_device(size, executions) + executions
        for execution in executions:
            execution.reference = None if execution is reference else reference
        return executions[::-1] if self.job.call else executions

    @property
    def _stated_size(self) -> int:
        return self.job.subgroup_size or self.dispatch.subgroup_size * (not self.job.call)

    def _subgroup_size(self) -> int:
        recording, info = self.plan_run.plan.recording, self.context.device.info
        if stated := self._stated_size:
            return stated
        if recording:
            return recording.device.subgroup_size
        if not (info.is_interpreted or self.obstacle):
            return info.subgroup_size
        legal = interpretation.legal_sizes(self.dispatch)
        asked = [
            size for size in self.context.check_options.subgroup_sizes if size in legal
        ] or legal[::-1]
        return info.subgroup_size if info.subgroup_size in asked else asked[0]

    def _interpreted(self, job: Job, size: int) -> Execution:
        plan_run, context, dispatch = self.plan_run, self.context, self.dispatch
        is_open = job.has_users_code and not self._stated_size
        info = plan_run.plan.recording.device if plan_run.plan.recording else context.device.info
        is_foreign = (
            is_open
            and not (plan_run.plan.recording or context.check_options.subgroup_sizes)
            and USUAL_SUBGROUP in interpretation.legal_sizes(dispatch)
            and can_tell(dispatch, size, USUAL_SUBGROUP)
            and interpretation.is_for_other_matrices(dispatch, info)
        )
        execution = interpret(
            job, dispatch, context, USUAL_SUBGROUP if is_foreign and self.obstacle else size
        )
        if is_foreign and not self.obstacle and not is_right(execution, plan_run):
            execution = interpretation.again(execution, subgroup_size=USUAL_SUBGROUP)
        size = interpretation.size_of(execution)
        at_size = (f"with subgroups of {size}",) * (is_open and can_tell(dispatch, size, 2 * size))
        plan_run.note(
            *(replace(f, context=f.context + at_size) for f in execution.outcome.findings)
        )
        if is_open:
            interpretation.at_other_sizes(execution, plan_run, context, info)
        return execution

    def _is_safe(self, executions: Sequence[Execution]) -> bool:
        """An error that is ignored is as dangerous as before."""
        found = (each for execution in executions for each in execution.outcome.findings)
        return not any(each.level == Level.ERROR and RULES[each.rule].endangers for each in found)

    def _on_device(self, size: int, earlier: Sequence[Execution]) -> list[Execution]:
        info, recording = self.context.device.info, self.plan_run.plan.recording
        if self.job.path == PathName.INTERPRETER:
            return []
        reason = self.obstacle or self._reason_not_to(size, earlier)
        if recording and (info.is_interpreted or not self.context.check_options.replay):
            if recording.outcome:
                can_repeat = not reason and _driver(info) == _driver(recording.device)
                return [self._recorded(recording.outcome, can_repeat)]
            reason = "the program ended during this dispatch"
        if reason and not self.obstacle:
            path = PathName.HARDWARE if info.is_interpreted else self.job.path
            self.plan_run.missing.append(Missing(path, reason))
        return [] if reason else self.plain()

    def _reason_not_to(self, size: int, earlier: Sequence[Execution]) -> str | None:
        info = self.context.device.info
        real = self.dispatch.subgroup_size or info.subgroup_size
        if info.is_interpreted:
            return NO_DEVICE
        if not self._is_safe(earlier):
            return NOT_DISPATCHED
        if can_tell(self.dispatch, size, real):
            return f"the shader needs subgroups of {size}, not {real}"
        return None

    def _recorded(self, outcome: Outcome, can_repeat: bool) -> Execution:
        """It has run already, whatever stands in its way here."""
        self.plan_run.missing[:] = [m for m in self.plan_run.missing if m.path != self.job.path]
        execution = self._execution(
            replace(self.job, variant=RECORDED), RecordedEngine(self.dispatch, outcome)
        )
        execution.engine = Vulkan(self.context.device) if can_repeat else execution.engine
        return execution

    def _execution(self, job: Job, engine: Engine) -> Execution:
        dispatch = self.dispatch if job is self.job else replace(self.dispatch, label=job.label)
        return Execution(job, dispatch, self.plan_run.kept_once(engine.run(dispatch)), engine)


def _driver(info: DeviceInfo) -> tuple[str, str]:
    return info.name, info.driver_version


def _in_turn(entries: Sequence[_Entry], case_id: str) -> list[_Entry]:
    """Cases that share pipelines start at different ones, so that workers compile side by side."""
    control, others = entries[:1], entries[1:]
    first = zlib.crc32(case_id.encode(errors="replace")) % max(1, len(others))
    return [*control, *others[first:], *others[:first]]
