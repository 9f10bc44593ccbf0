"""The interpreter as an engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import numpy as np

from coopcheck.base.components import Array
from coopcheck.base.workers.phases import on_host
from coopcheck.engines.interpreter import sampling
from coopcheck.engines.interpreter.edits import Edit
from coopcheck.engines.interpreter.run import DispatchRun
from coopcheck.engines.interpreter.trace import Trace, traced
from coopcheck.engines.interpreter.wording.findings import findings_of, layout_finding
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding, Level
from coopcheck.model.outcome import Outcome, Written

SUBGROUP_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
INTERPRETING = "while the interpreter ran it"  # what a worker announces


@dataclass(frozen=True)
class Interpreter:
    subgroup_size: int = 32
    workgroups: Literal["sample", "all"] | Sequence[int] = "sample"  # numbered along x first
    seed: int = 0
    # By buffer, byte offsets. A sample goes on until it has run the workgroups that store there.
    seeking: Mapping[int, Array] = field(default_factory=dict)
    unrounded: bool = False  # floats are computed and kept in float64; only Written.values matter
    edits: Mapping[int, Edit] = field(default_factory=dict)  # by the instruction's number

    def __post_init__(self) -> None:
        if self.subgroup_size not in SUBGROUP_SIZES:
            raise ValueError(
                f"a subgroup size is a power of two up to 128, not {self.subgroup_size}"
            )

    def run(self, dispatch: Dispatch) -> Outcome:
        """Raises RefusalError, which names what it cannot execute."""
        run = self._start(dispatch)
        with on_host(INTERPRETING):
            if self.workgroups == "sample":
                sampling.run_sample(run, self.seed)
                sampling.seek(run, self.seeking, self.seed)
            else:
                is_all = isinstance(self.workgroups, str)
                groups = range(run.total) if is_all else list(map(int, self.workgroups))
                sampling.run_all(run, groups)
            written = {buffer: own for buffer in run.stored_to if (own := run.written(buffer))}
            findings = findings_of(run)
            if not (
                self.unrounded or self.edits or any(each.level == Level.ERROR for each in findings)
            ):
                findings += islice(_by_another_layout(run, written), 1)
        return Outcome(
            {buffer: run.memories.contents(buffer) for buffer in dispatch.returned},
            findings,
            written,
            None if len(run.done) == run.total else len(run.done),
            frozenset(buffer for buffer in run.stored_to if run.machine.is_unsettled(buffer)),
        )

    def trace(
        self, dispatch: Dispatch, group: int, buffer: int | None = None, offset: int = 0
    ) -> Trace:
        """Of one workgroup, which runs alone.

        With a buffer, only its last store to that byte, which is then the last node, and all that
        this was computed from. That reaches much larger workgroups.
        """
        if buffer is None:
            with on_host(INTERPRETING):
                return traced(self._start(dispatch), group)
        plain, run = self._start(dispatch), self._start(dispatch)
        with on_host(INTERPRETING):
            plain.execute(group)
            stored = plain.stored(buffer)
            lanes = stored["lane"][stored["offset"] <= offset]
            return traced(run, group, (int(lanes[-1]) if lanes.size else 0, buffer, offset))

    def _start(self, dispatch: Dispatch) -> DispatchRun:
        return DispatchRun(dispatch, self.subgroup_size, self.unrounded, edits=self.edits)


def _by_another_layout(
    run: DispatchRun, written: Mapping[int, Sequence[Written]]
) -> Iterator[Finding]:
    """Runs the first workgroup again, with the elements of matrices in other invocations."""
    if not run.program.facts.element_access or not run.done:
        return
    other, group = DispatchRun(run.dispatch, run.subgroup_size, layout=1), next(iter(run.done))
    other.execute(group)
    for buffer in sorted(other.stored_to):
        by_type = {each.type: each for each in written.get(buffer, ())}
        for second in other.written(buffer):
            if not (first := by_type.get(second.type)):
                continue
            at = np.minimum(np.searchsorted(first.offsets, second.offsets), first.offsets.size - 1)
            bounds = first.bounds[at] + second.bounds
            is_shared = (first.offsets[at] == second.offsets) & np.isfinite(bounds)
            ours = first.values[at]
            with np.errstate(invalid="ignore"):
                gap = np.maximum(ours, second.values) - np.minimum(ours, second.values)
            for index in np.flatnonzero(is_shared & (first.groups[at] == group) & (gap > bounds)):
                values = ours[index].item(), second.values[index].item()
                store = int(second.instructions[index])
                yield layout_finding(run, buffer, int(second.offsets[index]), values, store)
