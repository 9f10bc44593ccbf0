"""What a smaller dispatch has to keep, and the worker's test of that."""

from dataclasses import dataclass

from harness.base.errors import SourceError
from harness.base.verdict import Phase, Verdict
from harness.base.workers.pool import Loss
from harness.check.bounds import disputed
from harness.check.preparation import obstacle_of
from harness.engines.engine import RefusalError, ValidationError
from harness.engines.interpreter.engine import Interpreter
from harness.engines.vulkan.engine import Vulkan
from harness.engines.vulkan.session import Announce, Setup, open_session
from harness.model.dispatch import Dispatch
from harness.model.finding import Finding, Level
from harness.model.outcome import Outcome

REPEATS = 2  # so that the search does not drift towards a fault that seldom shows


@dataclass(frozen=True)
class Goal:
    """By default: well defined, and yet the device's outputs differ from the interpreter's."""

    setup: Setup
    subgroup_size: int
    ending: tuple[Verdict, Phase] | None = None  # or: well defined, and the driver ends like this
    error: Finding | None = None  # or: the interpreter finds this, and no device is asked

    def __call__(self, announce: Announce, dispatch: Dispatch) -> bool:
        try:
            reference = self.interpret(dispatch)
            errors = [each for each in reference.findings if each.level == Level.ERROR]
            if self.error:
                return any(_place(each) == _place(self.error) for each in errors)
            if errors or any(each.rule == "undecided" for each in reference.findings):
                return False
            if obstacle_of(dispatch, self.setup.info):
                return False
            device = Vulkan(open_session(self.setup, announce))
            differs = all(disputed(reference, device.run(dispatch)) for _ in range(REPEATS))
        except (RefusalError, SourceError, ValidationError):
            return False
        return differs and not self.ending

    def interpret(self, dispatch: Dispatch) -> Outcome:
        return Interpreter(subgroup_size=self.subgroup_size, workgroups="all").run(dispatch)

    def is_met(self, answer: bool | Loss) -> bool:
        return (answer.verdict, answer.phase) == self.ending if isinstance(answer, Loss) else answer


def _place(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.line, finding.opcode
