"""What the engines made of a plan: each job's outcome on each engine, and their findings."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from coopcheck.engines.engine import Engine
from coopcheck.model.buffers import Output
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Executor, Job, Missing, Plan
from coopcheck.model.options import CheckOptions
from coopcheck.model.outcome import Outcome
from coopcheck.model.verdict import PathName

RECORDED = "recorded"  # the variant of a job whose outcome a capture holds


@dataclass(frozen=True)
class CheckContext:
    """The device and the settings with which one case is checked."""

    device: Executor
    options: CheckOptions = field(default_factory=CheckOptions)
    seed: int = 0
    ignored_rules: tuple[str, ...] = ()
    is_built_in: bool = False  # the case is from the built-in suite, so its shader files are ours


@dataclass(eq=False)
class Execution:
    """One job, run on one engine."""

    job: Job
    dispatch: Dispatch
    outcome: Outcome
    engine: Engine  # for repeats
    reference: "Execution | None" = None  # the same dispatch on the interpreter

    @property
    def label(self) -> str:
        return self.job.label

    @property
    def is_interpreted(self) -> bool:
        return self.job.path == PathName.INTERPRETER

    @property
    def is_sampled(self) -> bool:
        return self.outcome.sampled is not None

    def index_of(self, output: Output) -> int:
        """Which of the dispatch's buffers holds the output."""
        return self.dispatch.returned[0] if output.buffer is None else output.buffer

    def bytes_of(self, output: Output, outcome: Outcome | None = None) -> bytes:
        return (outcome or self.outcome).buffers[self.index_of(output)][: output.size]


@dataclass(eq=False)
class PlanRun:
    """All the executions of one plan, and what was found in them."""

    plan: Plan
    buffers: tuple[bytes, ...]  # as they went in
    ignore: tuple[str, ...] = ()
    executions: list[Execution] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    ignored_errors: list[Finding] = field(default_factory=list)  # `findings` has them as notes
    _outcomes: list[Outcome] = field(default_factory=list)

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self.findings if each.level == Level.ERROR]

    @property
    def interpreted(self) -> list[Execution]:
        return [each for each in self.executions if each.is_interpreted]

    def note(self, *findings: Finding) -> None:
        """Adds findings, but only one for each rule and place."""
        for each in findings:
            if any(place_of(each) == place_of(earlier) for earlier in self.findings):
                continue
            if each.rule not in self.ignore:
                self.findings.append(each)
                continue
            self.findings.append(replace(each, level=Level.NOTE))
            if each.level == Level.ERROR:
                self.ignored_errors.append(each)

    def kept_once(self, outcome: Outcome) -> Outcome:
        """Jobs mostly return the same bytes, which may be large, so equal outcomes are shared."""
        for earlier in self._outcomes:
            if earlier == outcome:
                return earlier
        self._outcomes.append(outcome)
        return outcome

    def device_runs_of(self, reference: Execution) -> list[Execution]:
        """The executions in which a device ran the very shader that this one interpreted."""
        return [each for each in self.executions if each.reference is reference]


def place_of(finding: Finding) -> tuple[object, ...]:
    where = finding.line or finding.instruction or finding.message
    return finding.rule, finding.level == Level.WARNING, finding.file, where
