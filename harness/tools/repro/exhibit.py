"""The worker's part for a dispatch that is given whole: finding it again, and describing it."""

from dataclasses import dataclass, field
from dataclasses import replace as changed
from pathlib import PureWindowsPath

from msgspec.structs import replace

from harness.base.components import Array
from harness.base.errors import BadInputError, NothingTestedError
from harness.base.verdict import Verdict
from harness.check import interpretation
from harness.check.bounds import disputed
from harness.check.flow import examine
from harness.check.hearing import Trial
from harness.check.localise import first_departure
from harness.check.localise.search import symptom_of
from harness.check.preparation import dispatch_of, pinned
from harness.check.result import Result
from harness.engines.vulkan.engine import Vulkan
from harness.engines.vulkan.session import Announce, Session, Setup, open_session
from harness.kinds.shader import WholeShader
from harness.model.case import Case
from harness.model.dispatch import Dispatch
from harness.model.finding import Finding
from harness.model.jobs import Job, Plan, Shader
from harness.model.outcome import Outcome
from harness.spirv.tools import installed
from harness.tools.repro.bundle import as_one_file, expectation
from harness.tools.repro.case_file import CaseFile, as_dispatched
from harness.tools.repro.expectation import checks_of
from harness.tools.repro.host import Check
from harness.tools.repro.reduction.goal import Goal
from harness.tools.repro.tasks import UNLOCATED

AUTHORS_FAULTS = (Verdict.SHADER_FAULT, Verdict.INVALID)


@dataclass(frozen=True)
class Exhibit:
    dispatch: Dispatch
    subgroup_size: int
    checks: list[Check]
    yardstick: str  # what the expected values come from
    wrong: dict[int, Array] = field(default_factory=dict)  # byte offsets, by buffer
    group: int = 0  # one that goes wrong
    glsl: str = ""
    departure: Finding | None = None


@dataclass(frozen=True)
class Papers:
    assembly: str
    case: CaseFile


@dataclass(frozen=True)
class Tasks:
    setup: Setup
    seed: int

    def check(self, announce: Announce, case: Case) -> Result:
        """For a case with other sizes, which its files and formulas may not fit."""
        try:
            session = open_session(self.setup, announce)
            return examine(case, self.seed, session, scrutiny=UNLOCATED).result
        except BadInputError:
            return Result.of(case)

    def find(self, announce: Announce, given: tuple[Case, Result]) -> tuple[Exhibit, Result]:
        """Runs nothing that crashed or hung."""
        (case, recorded), session = given, open_session(self.setup, announce)
        if recorded.phase:
            plan = case.parameters.prepare(case.rng(self.seed), session)
            return self._exhibit(case, plan, None, session), recorded
        found = examine(case, self.seed, session, scrutiny=UNLOCATED)
        if not found.plan:
            raise NothingTestedError(
                f"{case.id} is {found.result.verdict} here, with nothing to run"
            )
        trials = [t for t in found.trials if not t.is_twin]
        witness = min(trials, key=lambda trial: trial.is_interpreted, default=None)
        exhibit = self._exhibit(case, found.plan, witness, session)
        is_authors = found.result.verdict in AUTHORS_FAULTS
        referenced = [output for output in found.plan.outputs if output.source]
        if referenced and (is_authors or not exhibit.wrong):
            checks = [
                Check(
                    exhibit.dispatch.returned[0] if output.buffer is None else output.buffer,
                    output.component.name,
                    *expectation(output),
                    output.placement.offset,
                    getattr(output.placement, "pitch", 0),
                )
                for output in referenced
            ]
            exhibit = changed(exhibit, checks=checks, yardstick="the case's reference", wrong={})
        return exhibit, found.result

    def reduced(self, announce: Announce, given: tuple[Exhibit, Goal]) -> Exhibit:
        """With the expected values, and the place, of its dispatch as that now is."""
        exhibit, goal = given
        dispatch, reference = exhibit.dispatch, goal.interpret(exhibit.dispatch)
        exhibit = Exhibit(dispatch, exhibit.subgroup_size, checks_of(reference), "the interpreter")
        if goal.ending or goal.error:
            return exhibit
        session = open_session(self.setup, announce)
        outcome = Vulkan(session).run(dispatch)
        departure = first_departure(dispatch, session, reference, outcome, exhibit.subgroup_size)
        return changed(exhibit, wrong=disputed(reference, outcome), departure=departure)

    def papers(self, announce: Announce, exhibit: Exhibit) -> Papers:
        case = as_dispatched(exhibit.dispatch, exhibit.subgroup_size, exhibit.checks)
        return Papers(installed().disassemble(exhibit.dispatch.spirv), case)

    def _exhibit(self, case: Case, plan: Plan, trial: Trial | None, session: Session) -> Exhibit:
        [job] = (each for each in plan.jobs if isinstance(each, Job))
        dispatch = trial.dispatch if trial else dispatch_of(job, plan.buffers(), session)
        if not (trial or plan.recording or dispatch.subgroup_size):
            dispatch = pinned(dispatch, job, session.info)
        reference = trial and (trial if trial.is_interpreted else trial.reference)
        size = dispatch.subgroup_size or session.info.subgroup_size
        size = interpretation.size_of(reference) if reference else size
        due = reference.outcome if reference else Outcome({})
        got = trial.outcome if trial else due
        symptom = symptom_of(due, got)
        return Exhibit(
            replace(dispatch, source=PureWindowsPath(dispatch.source).name),
            size,
            checks_of(due),
            "the interpreter",
            disputed(due, got),
            symptom.group if symptom else 0,
            _glsl(case, session),
        )


def _glsl(case: Case, session: Session) -> str:
    given = case.parameters
    if not isinstance(given, WholeShader) or given.is_binary:
        return ""
    shader = Shader.of(given.shader or "", given.macros())
    return as_one_file(replace(shader, folders=given.include), session)
