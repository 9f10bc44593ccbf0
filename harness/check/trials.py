"""Gives each job of a plan to its engines. The user's code meets the interpreter first."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from harness.base.verdict import PathName
from harness.check import interpretation
from harness.check.hearing import RECORDED, Bench, Hearing, Trial
from harness.check.interpretation import USUAL_SUBGROUP, can_tell, interpret, is_right
from harness.check.preparation import dispatch_of, obstacle_of, pinned, regions_of
from harness.engines.engine import Engine, RefusalError
from harness.engines.recorded import Recorded
from harness.engines.shader import module_of
from harness.engines.twin.engine import TwinEngine
from harness.engines.vetting import require_fit
from harness.engines.vulkan.engine import Vulkan
from harness.model.capabilities import DeviceInfo
from harness.model.dispatch import Dispatch
from harness.model.finding import Finding, Level
from harness.model.jobs import Job, Missing, Plan
from harness.model.outcome import Outcome
from harness.model.rules import RULES

NO_DEVICE = "the interpreter stands in for the device"
NOT_DISPATCHED = "the shader could fault or hang a GPU, so it was not dispatched"


def conduct(plan: Plan, bench: Bench, case_id: str) -> Hearing:
    hearing = Hearing(plan, plan.buffers(), bench.scrutiny.ignore)
    hearing.missing += [job for job in plan.jobs if isinstance(job, Missing)]
    info, jobs = bench.device.info, [job for job in plan.jobs if isinstance(job, Job)]
    interprets_all = info.is_interpreted or bench.interprets_ours
    foreign = [job for job in jobs if job.call or (job.has_users_code and not bench.is_built_in)]
    watched = jobs if interprets_all else foreign
    entries = [_Entry.of(job, job in watched, hearing, bench) for job in jobs]
    hearing.missing += [Missing(e.job.path, e.obstacle) for e in entries if e.obstacle]
    hearing.missing = [each for each in hearing.missing if each.path != PathName.INTERPRETER]
    if any(each.path == PathName.SOFTWARE for each in hearing.missing):
        entries = [entry for entry in entries if entry.job.has_users_code]

    trials = {}
    for entry in _in_turn(entries, case_id):
        name = entry.job.label.removeprefix(PathName.INTERPRETER).strip() * (len(watched) > 1)
        trials[entry.job] = entry.scrutinised(name) if entry.job in watched else entry.plain()
    hearing.trials += [trial for entry in entries for trial in trials[entry.job]]
    return hearing


@dataclass
class _Entry:
    job: Job
    dispatch: Dispatch
    obstacle: str | None
    hearing: Hearing
    bench: Bench

    @classmethod
    def of(cls, job: Job, is_watched: bool, hearing: Hearing, bench: Bench) -> "_Entry":
        with_lines = replace(job, shader=replace(job.shader, debug=True)) if is_watched else job
        dispatch, info = dispatch_of(with_lines, hearing.buffers, bench.device), bench.device.info
        if job.call and not (hearing.plan.recording or dispatch.subgroup_size):
            dispatch = pinned(dispatch, job, info)
        if is_watched and not job.call:
            dispatch = replace(dispatch, regions=regions_of(hearing.plan, job, hearing.buffers))
            if job.shader.authored:
                require_fit(module_of(dispatch)[0], dispatch)
        obstacle = obstacle_of(dispatch, info) if job.has_users_code else dispatch.obstacle(info)
        return cls(job, dispatch, obstacle, hearing, bench)

    def plain(self) -> list[Trial]:
        try:
            return [] if self.obstacle else [self._trial(self.job, Vulkan(self.bench.device))]
        except RefusalError as error:
            self.hearing.missing.append(Missing(self.job.path, str(error)))
            return []

    def scrutinised(self, name: str) -> list[Trial]:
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
            self.hearing.note(Finding(rule="undecided", level=Level.WARNING, message=text))
            self.hearing.missing.append(Missing(PathName.INTERPRETER, str(error)))

        trials = [reference] if reference else []
        if not (reference and reference.outcome.sampled is None) and self._is_safe(trials):
            trials += self._twin(size, reference)
        if trials or not self.job.call:  # nothing else vouches for a whole shader
            trials = self._on_device(size, trials) + trials
        for trial in trials:
            trial.reference = None if trial is reference else reference
        return trials[::-1] if self.job.call else trials

    @property
    def _stated_size(self) -> int:
        return self.job.subgroup_size or self.dispatch.subgroup_size * (not self.job.call)

    def _subgroup_size(self) -> int:
        recording, info = self.hearing.plan.recording, self.bench.device.info
        if stated := self._stated_size:
            return stated
        if recording:
            return recording.device.subgroup_size
        if not (info.is_interpreted or self.obstacle):
            return info.subgroup_size
        legal = interpretation.legal_sizes(self.dispatch)
        asked = [size for size in self.bench.scrutiny.subgroup_sizes if size in legal] or legal[
            ::-1
        ]
        return info.subgroup_size if info.subgroup_size in asked else asked[0]

    def _interpreted(self, job: Job, size: int) -> Trial:
        hearing, bench, dispatch = self.hearing, self.bench, self.dispatch
        is_open = job.has_users_code and not self._stated_size
        info = hearing.plan.recording.device if hearing.plan.recording else bench.device.info
        is_foreign = (
            is_open
            and not (hearing.plan.recording or bench.scrutiny.subgroup_sizes)
            and USUAL_SUBGROUP in interpretation.legal_sizes(dispatch)
            and can_tell(dispatch, size, USUAL_SUBGROUP)
            and interpretation.is_for_other_matrices(dispatch, info)
        )
        trial = interpret(
            job, dispatch, bench, USUAL_SUBGROUP if is_foreign and self.obstacle else size
        )
        if is_foreign and not self.obstacle and not is_right(trial, hearing):
            trial = interpretation.again(trial, subgroup_size=USUAL_SUBGROUP)
        size = interpretation.size_of(trial)
        at_size = (f"with subgroups of {size}",) * (is_open and can_tell(dispatch, size, 2 * size))
        hearing.note(*(replace(f, context=f.context + at_size) for f in trial.outcome.findings))
        if is_open:
            interpretation.at_other_sizes(trial, hearing, bench, info)
        return trial

    def _is_safe(self, trials: Sequence[Trial]) -> bool:
        """An error that is ignored is as dangerous as before."""
        found = (each for trial in trials for each in trial.outcome.findings)
        return not any(each.level == Level.ERROR and RULES[each.rule].endangers for each in found)

    def _twin(self, size: int, reference: Trial | None) -> list[Trial]:
        """It screens the workgroups that the interpreter left out, unless they have run before."""
        if (
            not self.job.call
            or self.hearing.plan.recording
            or self.bench.device.info.is_interpreted
        ):
            return []
        job = replace(self.job, path=PathName.SOFTWARE, variant="twin")
        try:
            trial = self._trial(job, TwinEngine(self.bench.device, size))
        except RefusalError as error:
            self.hearing.missing += [] if reference else [Missing(job.path, str(error))]
            return []
        trial.is_twin = True
        self.hearing.note(*trial.outcome.findings)
        return [trial]

    def _on_device(self, size: int, earlier: Sequence[Trial]) -> list[Trial]:
        info, recording = self.bench.device.info, self.hearing.plan.recording
        if self.job.path == PathName.INTERPRETER:
            return []
        reason = self.obstacle or self._reason_not_to(size, earlier)
        if recording and (info.is_interpreted or not self.bench.scrutiny.replay):
            if recording.outcome:
                can_repeat = not reason and _driver(info) == _driver(recording.device)
                return [self._recorded(recording.outcome, can_repeat)]
            reason = "the program ended during this dispatch"
        if reason and not self.obstacle:
            path = PathName.HARDWARE if info.is_interpreted else self.job.path
            self.hearing.missing.append(Missing(path, reason))
        return [] if reason else self.plain()

    def _reason_not_to(self, size: int, earlier: Sequence[Trial]) -> str | None:
        info = self.bench.device.info
        real = self.dispatch.subgroup_size or info.subgroup_size
        if info.is_interpreted:
            return NO_DEVICE
        if not self._is_safe(earlier):
            return NOT_DISPATCHED
        if can_tell(self.dispatch, size, real):
            return f"the shader needs subgroups of {size}, not {real}"
        return None

    def _recorded(self, outcome: Outcome, can_repeat: bool) -> Trial:
        """It has run already, whatever stands in its way here."""
        self.hearing.missing[:] = [m for m in self.hearing.missing if m.path != self.job.path]
        trial = self._trial(replace(self.job, variant=RECORDED), Recorded(self.dispatch, outcome))
        trial.engine = Vulkan(self.bench.device) if can_repeat else trial.engine
        return trial

    def _trial(self, job: Job, engine: Engine) -> Trial:
        dispatch = self.dispatch if job is self.job else replace(self.dispatch, label=job.label)
        return Trial(job, dispatch, self.hearing.kept_once(engine.run(dispatch)), engine)


def _driver(info: DeviceInfo) -> tuple[str, str]:
    return info.name, info.driver_version


def _in_turn(entries: Sequence[_Entry], case_id: str) -> list[_Entry]:
    """Cases that share pipelines start at different ones, so that workers compile side by side."""
    control, others = entries[:1], entries[1:]
    first = zlib.crc32(case_id.encode(errors="replace")) % max(1, len(others))
    return [*control, *others[first:], *others[:first]]
