"""What the check gathers before it judges: each job's outcome on each engine."""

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
    device: Executor
    check_options: CheckOptions = field(default_factory=CheckOptions)
    seed: int = 0
    interprets_ours: bool = False  # and not only the user's code
    is_built_in: bool = False  # then only a whole shader needs the interpreter, for its bounds


@dataclass(eq=False)
class Execution:
    job: Job
    dispatch: Dispatch
    outcome: Outcome
    engine: Engine  # for repeats
    reference: "Execution | None" = None  # of the same dispatch, on the interpreter

    @property
    def label(self) -> str:
        return self.job.label

    @property
    def is_interpreted(self) -> bool:
        return self.job.path == PathName.INTERPRETER

    def index_of(self, output: Output) -> int:
        return self.dispatch.returned[0] if output.buffer is None else output.buffer

    def bytes_of(self, output: Output, outcome: Outcome | None = None) -> bytes:
        return (outcome or self.outcome).buffers[self.index_of(output)][: output.size]


@dataclass(eq=False)
class PlanRun:
    plan: Plan
    buffers: tuple[bytes, ...]
    ignore: tuple[str, ...] = ()
    executions: list[Execution] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    _outcomes: list[Outcome] = field(default_factory=list)

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self.findings if each.level == Level.ERROR]

    def note(self, *findings: Finding) -> None:
        """One for each rule and place."""
        for each in findings:
            if all(place_of(each) != place_of(earlier) for earlier in self.findings):
                is_ignored = each.rule in self.ignore
                self.findings.append(replace(each, level=Level.NOTE) if is_ignored else each)

    def kept_once(self, outcome: Outcome) -> Outcome:
        """Jobs mostly return the same bytes, which may be large."""
        earlier = next((each for each in self._outcomes if each == outcome), None)
        self._outcomes += [] if earlier else [outcome]
        return earlier or outcome

    def device_runs_of(self, reference: Execution) -> list[Execution]:
        """The trials in which a device ran the very shader that this one interpreted."""
        return [each for each in self.executions if each.reference is reference]


def place_of(finding: Finding) -> tuple[object, ...]:
    where = finding.line or finding.instruction or finding.message
    return finding.rule, finding.level == Level.WARNING, finding.file, where
