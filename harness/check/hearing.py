"""What the check gathers before it judges: each job's outcome on each engine."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.base.verdict import PathName
from harness.engines.engine import Engine, Executor
from harness.model.buffers import Output
from harness.model.dispatch import Dispatch
from harness.model.finding import Finding, Level
from harness.model.jobs import Job, Missing, Plan
from harness.model.outcome import Outcome
from harness.model.scrutiny import Scrutiny

RECORDED = "recorded"  # the variant of a job whose outcome a capture holds


@dataclass(frozen=True)
class Bench:
    device: Executor
    scrutiny: Scrutiny = field(default_factory=Scrutiny)
    seed: int = 0
    interprets_ours: bool = False  # and not only the user's code
    is_built_in: bool = False  # then only a whole shader needs the interpreter, for its bounds


@dataclass(eq=False)
class Trial:
    job: Job
    dispatch: Dispatch
    outcome: Outcome
    engine: Engine  # for repeats
    reference: "Trial | None" = None  # of the same dispatch, on the interpreter
    is_twin: bool = False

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
class Hearing:
    plan: Plan
    buffers: tuple[bytes, ...]
    ignore: tuple[str, ...] = ()
    trials: list[Trial] = field(default_factory=list)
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

    def witnesses_of(self, reference: Trial) -> list[Trial]:
        """The trials in which a device ran the very shader that this one interpreted."""
        return [each for each in self.trials if each.reference is reference and not each.is_twin]


def place_of(finding: Finding) -> tuple[object, ...]:
    where = finding.line or finding.instruction or finding.message
    return finding.rule, finding.level == Level.WARNING, finding.file, where
