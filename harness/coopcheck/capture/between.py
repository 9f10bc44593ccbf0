"""Checks what lies between a capture's dispatches, during the capture and in `run FOLDER`.

This feeds each process's log, with the footprints of its dispatches, to a data-flow graph. At the
end it puts the graph's findings on the dispatches' results, since a fault may show only later than
the dispatch that it concerns.
"""

import dataclasses
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from coopcheck.base.errors import BadInputError
from coopcheck.capture.assemble import assemble
from coopcheck.capture.command_log import read_commands
from coopcheck.capture.dispatch_check import DispatchResult, ranges_of_rows, with_more_findings
from coopcheck.capture.kind import Captured
from coopcheck.capture.records import IndexEntry
from coopcheck.capture.store import Store
from coopcheck.dataflow.accesses import Footprint, UnwrittenUse
from coopcheck.dataflow.commands import Command, Dispatched
from coopcheck.dataflow.graph import DataFlowGraph
from coopcheck.dataflow.ranges import Ranges
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.case import Case
from coopcheck.model.finding import Finding
from coopcheck.model.result import Result

NO_LOG = (
    "This capture has no record of synchronization, so nothing between its dispatches was checked."
)


class BetweenChecks:
    """Takes every command of a capture in the order of its log, and then `finish` concludes."""

    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)
        self._graphs: dict[int, DataFlowGraph] = defaultdict(DataFlowGraph)
        self._ids: dict[int, dict[int, str]] = defaultdict(dict)  # by process and number
        self._left_out = 0

    def add(
        self,
        process: int,
        command: Command,
        entry: IndexEntry | None = None,
        result: Result | None = None,
    ) -> None:
        """A dispatch that was judged comes with its entry and result, before its inputs go."""
        footprint = None
        if entry and result:
            self._ids[process][entry.number] = result.id
            footprint = Footprint(entry.pipeline)
        if entry and isinstance(result, DispatchResult):
            follow = partial(self._follow_unwritten, entry, result.evidence.is_sampled)
            footprint = dataclasses.replace(result.footprint, follow_unwritten=follow)
        elif isinstance(command, Dispatched) and command.may_write != ():
            self._left_out += 1
        self._graphs[process].add(command, footprint)

    def finish(self, results: Mapping[str, Result], ignore: Sequence[str]) -> Iterator[Result]:
        """Yields those of the results that get findings. `ignore` is that of `CheckOptions`."""
        found: dict[str, list[Finding]] = defaultdict(list)
        for process, graph in self._graphs.items():
            if not (ids := self._ids[process]):
                continue
            numbers = sorted(ids)
            for number, findings in graph.finish().items():
                # A finding on a dispatch that was not judged goes to the last one that was.
                found[ids[numbers[max(0, bisect_right(numbers, number or 0) - 1)]]] += findings
        for id in sorted(found.keys() & results.keys()):
            yield with_more_findings(results[id], found[id], ignore)

    @property
    def notes(self) -> list[str]:
        """What these checks had to leave out."""
        notes = []
        if self._left_out:
            notes.append(
                f"The checks between dispatches leave out the {self._left_out:,} that this run "
                "did not interpret."
            )
        if names := sorted({name for graph in self._graphs.values() for name in graph.unfollowed}):
            notes.append(
                f"The checks between dispatches do not model {', '.join(names)}. Each counts as "
                "writing all memory, and as ordering all that came before it."
            )
        if any(graph.has_unwatched_memory for graph in self._graphs.values()):
            notes.append(
                "Some mapped memory is too large to watch, or is not coherent. It counts as "
                "written, and was not checked for races with the host."
            )
        return notes if self._graphs else [NO_LOG]

    def _follow_unwritten(
        self, entry: IndexEntry, is_sampled: bool, unwritten: Mapping[int, Ranges]
    ) -> UnwrittenUse:
        """A worker has already run this shader, so it is safe to run here."""
        assert entry.record
        try:
            dispatch, recording = assemble(self._store, entry.record, entry.pipeline)
            outcome = Interpreter(
                subgroup_size=dispatch.subgroup_size or recording.device.subgroup_size,
                workgroups="sample" if is_sampled else "all",
                logs_accesses=True,
                unwritten={i: np.column_stack([r.starts, r.ends]) for i, r in unwritten.items()},
            ).run(dispatch)
        except (BadInputError, RefusalError):  # It was held back until its inputs had been dropped.
            self._left_out += 1
            return UnwrittenUse()
        findings = [each for each in outcome.findings if each.rule == "unwritten-read"]
        copies = {index: ranges_of_rows(each.unwritten) for index, each in outcome.accesses.items()}
        return UnwrittenUse(findings, copies)


class StoredRunChecks:
    """The same checks for a stored capture, whose results may arrive in any order.

    It takes the cases of any run, and does nothing if they hold no captured dispatch.
    """

    def __init__(self, cases: Sequence[Case]) -> None:
        captured = {c.id: c.parameters for c in cases if isinstance(c.parameters, Captured)}
        folder = next((Path(each.folder) for each in captured.values()), None)
        self._wanted = {
            (each.process, each.dispatch): (id, each)
            for id, each in captured.items()
            if Path(each.folder) == folder
        }
        self._missing = {id for id, _ in self._wanted.values()}
        self._arrived: dict[str, Result] = {}
        self._checks = BetweenChecks(folder) if folder else None
        self._commands = read_commands(folder) if folder else iter(())
        self._next = next(self._commands, None)

    def accept(self, result: Result) -> Result:
        """Returns the result as it belongs in a result file."""
        if result.id in self._missing and self._next:
            self._missing.remove(result.id)
            self._arrived[result.id] = result
            self._feed()
        return result.plain()

    def finish(self, results: Mapping[str, Result], ignore: Sequence[str]) -> Iterator[Result]:
        """Yields those of the results that get findings."""
        self._missing.clear()
        self._feed()
        if self._checks:
            yield from self._checks.finish(results, ignore)

    @property
    def notes(self) -> list[str]:
        return self._checks.notes if self._checks else []

    def _feed(self) -> None:
        """Goes on in the log, up to a dispatch whose result is still to come."""
        while self._next and self._checks:
            process, command = self._next
            number = command.number if isinstance(command, Dispatched) else -1
            id, captured = self._wanted.get((process, number), ("", None))
            if id in self._missing:
                return
            entry = captured.entry if captured else None
            self._checks.add(process, command, entry, self._arrived.pop(id, None))
            self._next = next(self._commands, None)
