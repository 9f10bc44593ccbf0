"""The seam between the check and whatever executes a shader."""

from typing import Protocol

from harness.model.dispatch import Dispatch
from harness.model.jobs import Executor as Executor
from harness.model.outcome import Outcome
from harness.spirv.module import Instruction


class Engine(Protocol):
    def run(self, dispatch: Dispatch) -> Outcome:
        """Raises RefusalError for a dispatch that it cannot execute."""


class RefusalError(Exception):
    """Names what an engine cannot execute."""

    @classmethod
    def of(cls, each: Instruction, detail: str = "") -> "RefusalError":
        return cls(f"{each.place}: the twin cannot rewrite {each.op} {detail}".strip())


class ValidationError(Exception):
    """The validation layer objected; the arguments are its messages."""
