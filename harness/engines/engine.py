"""The seam between the check and whatever executes a shader."""

from typing import Protocol

from harness.model.capabilities import DeviceInfo
from harness.model.dispatch import Dispatch
from harness.model.jobs import Shader
from harness.model.outcome import Outcome
from harness.spirv.module import Instruction


class Engine(Protocol):
    def run(self, dispatch: Dispatch) -> Outcome:
        """Raises RefusalError for a dispatch that it cannot execute."""


class Executor(Protocol):
    """A device with a compiler, on which the Vulkan engine and the twin stand."""

    info: DeviceInfo

    def compile(self, shader: Shader) -> bytes: ...

    def run(self, dispatch: Dispatch, label: str) -> bytes:
        """The buffers of `dispatch.returned`, joined."""


class RefusalError(Exception):
    """Names what an engine cannot execute."""

    @classmethod
    def of(cls, each: Instruction, detail: str = "") -> "RefusalError":
        return cls(f"{each.place}: the twin cannot rewrite {each.op} {detail}".strip())


class ValidationError(Exception):
    """The validation layer objected; the arguments are its messages."""
