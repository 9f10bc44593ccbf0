"""What a smaller dispatch has to keep, and the worker's test of that."""

from dataclasses import dataclass

from coopcheck.base.errors import SourceError
from coopcheck.base.workers.phases import Phase
from coopcheck.base.workers.pool import Loss
from coopcheck.checking.bounds import disputed
from coopcheck.checking.preparation import obstacle_of
from coopcheck.engines.engine import RefusalError, ValidationError
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.vulkan.engine import Vulkan
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding, Level
from coopcheck.model.outcome import Outcome
from coopcheck.model.verdict import Verdict

REPEATS = 2  # so that the search does not drift towards a fault that seldom shows


@dataclass(frozen=True)
class Goal:
    """The fault that each candidate must still show. Calling it in a worker tests a candidate.

    By default, the shader must be well defined, and the device's outputs must differ from the
    interpreter's.
    """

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
        return (answer.name, answer.phase) == self.ending if isinstance(answer, Loss) else answer


def _place(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.line, finding.opcode
