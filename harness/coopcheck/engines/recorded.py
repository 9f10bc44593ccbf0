"""An engine that answers with what a device once returned."""

from dataclasses import dataclass

from coopcheck.engines.engine import RefusalError
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.outcome import Outcome


@dataclass(frozen=True)
class RecordedEngine:
    dispatch: Dispatch
    outcome: Outcome

    def run(self, dispatch: Dispatch) -> Outcome:
        if (dispatch.spirv, dispatch.buffers) != (self.dispatch.spirv, self.dispatch.buffers):
            raise RefusalError("this dispatch was not recorded")
        return self.outcome
