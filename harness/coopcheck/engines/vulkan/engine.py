"""The driver itself as an engine."""

from dataclasses import dataclass
from itertools import accumulate

from coopcheck.model.dispatch import Dispatch
from coopcheck.model.jobs import Executor
from coopcheck.model.outcome import Outcome


@dataclass(frozen=True)
class Vulkan:
    device: Executor
    is_fresh: bool = False  # each dispatch gets a new logical device

    def run(self, dispatch: Dispatch) -> Outcome:
        run = self.device.run_afresh if self.is_fresh else self.device.run
        joined = run(dispatch, dispatch.label)
        sizes = [len(dispatch.buffers[index]) for index in dispatch.returned]
        parts = zip(dispatch.returned, sizes, accumulate(sizes), strict=True)
        return Outcome({index: joined[end - size : end] for index, size, end in parts})
