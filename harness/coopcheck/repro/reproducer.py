"""The tasks that a worker runs for `whole`: finding the failing dispatch, and describing it."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.cases.kinds.shader import WholeShader
from coopcheck.checking import interpretation
from coopcheck.checking.bounds import disputed
from coopcheck.checking.executions import Execution
from coopcheck.checking.localise import first_departure
from coopcheck.checking.localise.search import symptom_of
from coopcheck.checking.preparation import dispatch_of, pinned
from coopcheck.engines.vulkan.engine import Vulkan
from coopcheck.engines.vulkan.session import Announce, Session, Setup, open_session
from coopcheck.model.case import Case
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding
from coopcheck.model.jobs import Job, Plan, Shader
from coopcheck.model.outcome import Outcome
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.repro.bundle import as_one_file, expectation
from coopcheck.repro.case_file import CaseFile, as_dispatched
from coopcheck.repro.expectation import checks_of
from coopcheck.repro.host import Check
from coopcheck.repro.reduction.goal import Goal
from coopcheck.repro.tasks import UNLOCATED
from coopcheck.runner.pipeline import examine
from coopcheck.spirv.tools import installed

AUTHORS_FAULTS = (Verdict.SHADER_FAULT, Verdict.INVALID)


@dataclass(frozen=True)
class Reproducer:
    """One dispatch that shows a fault, with the values that it should give."""

    dispatch: Dispatch
    subgroup_size: int
    checks: list[Check]
    expected_from: str  # names the source of the expected values
    wrong: dict[int, Array] = field(default_factory=dict)  # byte offsets, by buffer
    group: int = 0  # one that goes wrong
    glsl: str = ""
    departure: Finding | None = None


@dataclass(frozen=True)
class ReproducerFiles:
    assembly: str
    case: CaseFile


@dataclass(frozen=True)
class DispatchTasks:
    setup: Setup
    seed: int

    def check(self, announce: Announce, case: Case) -> Result:
        """Checks a case with changed sizes. It is skipped if its files or formulas do not fit."""
        try:
            session = open_session(self.setup, announce)
            return examine(case, self.seed, session, UNLOCATED).result
        except BadInputError:
            return Result.of(case)

    def find(self, announce: Announce, given: tuple[Case, Result]) -> tuple[Reproducer, Result]:
        """Finds the dispatch by running the case again, unless it crashed or hung."""
        (case, recorded), session = given, open_session(self.setup, announce)
        if recorded.phase:
            plan = case.parameters.prepare(case.rng(self.seed), session)
            return self._reproducer(case, plan, None, session), recorded
        found = examine(case, self.seed, session, UNLOCATED)
        if not found.plan:
            raise NothingTestedError(
                f"{case.id} has the verdict {found.result.verdict} here, and nothing to run"
            )
        execution = min(
            found.executions, key=lambda execution: execution.is_interpreted, default=None
        )
        reproducer = self._reproducer(case, found.plan, execution, session)
        is_authors = found.result.verdict in AUTHORS_FAULTS
        referenced = [output for output in found.plan.outputs if output.source]
        if referenced and (is_authors or not reproducer.wrong):
            checks = [
                Check(
                    reproducer.dispatch.returned[0] if output.buffer is None else output.buffer,
                    output.component.name,
                    *expectation(output),
                    output.placement.offset,
                    getattr(output.placement, "pitch", 0),
                )
                for output in referenced
            ]
            reproducer = dataclasses.replace(
                reproducer, checks=checks, expected_from="the case's reference", wrong={}
            )
        return reproducer, found.result

    def reduced(self, announce: Announce, given: tuple[Reproducer, Goal]) -> Reproducer:
        """Computes the expected values and the faulty instruction again, for a reduced dispatch."""
        reproducer, goal = given
        dispatch, reference = reproducer.dispatch, goal.interpret(reproducer.dispatch)
        reproducer = Reproducer(
            dispatch, reproducer.subgroup_size, checks_of(reference), "the interpreter"
        )
        if goal.ending or goal.error:
            return reproducer
        session = open_session(self.setup, announce)
        outcome = Vulkan(session).run(dispatch)
        departure = first_departure(dispatch, session, reference, outcome, reproducer.subgroup_size)
        return dataclasses.replace(
            reproducer, wrong=disputed(reference, outcome), departure=departure
        )

    def files(self, announce: Announce, reproducer: Reproducer) -> ReproducerFiles:
        case = as_dispatched(reproducer.dispatch, reproducer.subgroup_size, reproducer.checks)
        return ReproducerFiles(installed().disassemble(reproducer.dispatch.spirv), case)

    def _reproducer(
        self, case: Case, plan: Plan, execution: Execution | None, session: Session
    ) -> Reproducer:
        [job] = (each for each in plan.jobs if isinstance(each, Job))
        dispatch = execution.dispatch if execution else dispatch_of(job, plan.buffers(), session)
        if not (execution or plan.recording or dispatch.subgroup_size):
            dispatch = pinned(dispatch, job, session.info)
        reference = execution and (execution if execution.is_interpreted else execution.reference)
        size = dispatch.subgroup_size or session.info.subgroup_size
        size = interpretation.size_of(reference) if reference else size
        due = reference.outcome if reference else Outcome({})
        got = execution.outcome if execution else due
        symptom = symptom_of(due, got)
        return Reproducer(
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
    if (
        not isinstance(given, WholeShader)
        or given.earlier_passes
        or not Shader(given.shader or "").is_glsl
    ):
        return ""
    shader = Shader.of(given.shader or "", given.macros())
    return as_one_file(replace(shader, folders=given.include), session)
