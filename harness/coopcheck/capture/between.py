"""Checks what lies between a capture's dispatches, during the capture and in `run FOLDER`.

This turns the interpreter's account of each dispatch into a footprint for the data-flow graph, and
puts the graph's findings on the dispatches' results.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.base.errors import BadInputError
from coopcheck.capture.assemble import assemble, read_record
from coopcheck.capture.records import Device, IndexEntry, Record
from coopcheck.capture.shader_facts import facts_of
from coopcheck.capture.store import Store
from coopcheck.capture.unset_push import unset_push_finding
from coopcheck.checking.conclusion import with_findings
from coopcheck.dataflow import stages
from coopcheck.dataflow.accesses import BufferUse, Footprint, ShaderFacts, UnwrittenUse
from coopcheck.dataflow.commands import Command
from coopcheck.dataflow.graph import DataFlowGraph
from coopcheck.dataflow.ranges import Ranges
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.finding import Finding, Level
from coopcheck.model.options import ignored_rules
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.spirv import reader

_READ_TYPES = {
    "uniform": stages.UNIFORM_READ,
    "uniform-texels": stages.SAMPLED_READ,
    "sampled-image": stages.SAMPLED_READ,
    "combined-image": stages.SAMPLED_READ,
}


class BetweenChecks:
    """Takes every command of a capture in the order of its log, and then `finish` concludes."""

    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)
        self._graphs: dict[int, DataFlowGraph] = defaultdict(DataFlowGraph)
        self._ids: dict[int, dict[int, str]] = defaultdict(dict)  # by process and number
        self._findings: dict[str, list[Finding]] = defaultdict(list)
        self._facts = lru_cache(maxsize=256)(self._read_facts)
        self._device = lru_cache(maxsize=8)(partial(self._store.read_as, shape=Device))

    def add(
        self,
        process: int,
        command: Command,
        entry: IndexEntry | None = None,
        result: Result | None = None,
    ) -> None:
        """A dispatch that was judged comes with its entry and result, and its inputs are stored."""
        footprint = None
        if entry and result:
            record = self.add_entry(entry, result)
            footprint = self._footprint(entry, record, result) if record else None
        self._graphs[process].add(command, footprint)

    def add_entry(self, entry: IndexEntry, result: Result) -> Record | None:
        """Checks what needs no log. That is all that can be done for a capture in format 1."""
        self._ids[entry.process][entry.number] = result.id
        if not entry.record:
            return None
        record = read_record(self._store, entry.record)
        if findings := list(self._of_parameters(entry, record, result)):
            self._findings[result.id] += findings
        return record

    def finish(self, results: list[Result], ignore: Sequence[str] = ()) -> list[Result]:
        """`ignore` is that of `CheckOptions`."""
        for process, graph in self._graphs.items():
            ids = self._ids[process]
            numbers = sorted(ids)
            for number, findings in graph.finish().items() if numbers else ():
                # A finding on a dispatch that was not judged goes to the last one that was.
                judged = numbers[max(0, bisect_right(numbers, number or 0) - 1)]
                self._findings[ids[judged]] += findings
        return [self._concluded(result, ignore) for result in results]

    def _concluded(self, result: Result, ignore: Sequence[str]) -> Result:
        findings = []
        for each in self._findings.get(result.id, ()):
            names = result.case.get("pipeline", ""), each.file or ""
            is_ignored = each.rule in ignored_rules(ignore, names)
            findings.append(replace(each, level=Level.NOTE) if is_ignored else each)
        return with_findings(result, findings) if findings else result

    @property
    def notes(self) -> list[str]:
        """What these checks had to leave out."""
        if not self._graphs:
            return [
                "This capture has no record of synchronization, so nothing between its dispatches "
                "was checked."
            ]
        notes = []
        if names := sorted({name for graph in self._graphs.values() for name in graph.unfollowed}):
            notes.append(
                f"Between dispatches, this was not followed: {', '.join(names)}. It counts as "
                "writing all memory, and as ordering all that came before it."
            )
        if any(graph.has_unwatched_memory for graph in self._graphs.values()):
            notes.append(
                "Some mapped memory is too large to watch, or is not coherent. It counts as "
                "written, and was not checked for races with the host."
            )
        return notes

    def _of_parameters(
        self, entry: IndexEntry, record: Record, result: Result
    ) -> Iterator[Finding]:
        # VUID-vkCmdDispatch-groupCountX-00386 and its like, also for a base and an indirect grid.
        limits = self._device(record.device).info.max_groups
        for axis, base, count, limit in zip(
            "xyz", record.base_group, record.groups, limits, strict=True
        ):
            if 0 < limit < base + count:
                yield Finding(
                    rule="grid-limit",
                    message=(
                        f"the grid reaches {base + count:,} workgroups along {axis}, and the "
                        f"device's maxComputeWorkGroupCount allows {limit:,}"
                    ),
                    file=entry.pipeline,
                    fix=("Spread the workgroups over more axes, or over several dispatches.",),
                )
        # The check of such a dispatch is refused, since nobody knows what the device was given.
        if record.unset_push and result.verdict in (Verdict.SKIP, Verdict.PARTIAL) and entry.record:
            dispatch, recording = assemble(self._store, entry.record, entry.pipeline)
            size = dispatch.subgroup_size or recording.device.subgroup_size
            if finding := unset_push_finding(dispatch, record.unset_push, size):
                yield finding

    def _read_facts(self, spirv: str, name: str) -> ShaderFacts:
        """A worker has already read this shader, so it is safe to read here."""
        return facts_of(reader.load(self._store.read(spirv), name))

    def _footprint(self, entry: IndexEntry, record: Record, result: Result) -> Footprint:
        if result.accesses is None:
            return Footprint(entry.pipeline)
        uses = {}
        for index, accesses in result.accesses.items():
            if index >= len(record.buffers):
                continue
            kinds = {binding.kind for binding in record.bindings if binding.buffer == index}
            first, *others = {_READ_TYPES.get(kind, stages.STORAGE_READ) for kind in kinds or [""]}
            # Where bindings of several kinds overlap, a barrier for any of them has to do.
            for other in others:
                first = first._replace(mask=first.mask | other.mask)
            reads, writes = _ranges(accesses.reads), _ranges(accesses.writes)
            uses[index] = BufferUse(reads, writes, first, record.buffers[index].name)
        coverage = result.workgroups
        is_whole = bool(coverage and coverage.interpreted == coverage.total)
        # After undefined or implementation-defined behaviour, the device may have stored elsewhere.
        is_complete = (
            is_whole and result.verdict == Verdict.PASS and not (coverage and coverage.unstable)
        )
        facts = self._facts(record.spirv, entry.pipeline)
        follow = partial(self._follow_unwritten, entry, is_whole)
        return Footprint(entry.pipeline, uses, is_complete, facts, follow)

    def _follow_unwritten(
        self, entry: IndexEntry, is_whole: bool, unwritten: Mapping[int, Ranges]
    ) -> UnwrittenUse:
        assert entry.record
        try:
            dispatch, recording = assemble(self._store, entry.record, entry.pipeline)
            outcome = Interpreter(
                subgroup_size=dispatch.subgroup_size or recording.device.subgroup_size,
                workgroups="all" if is_whole else "sample",
                logs_accesses=True,
                unwritten={i: np.column_stack([r.starts, r.ends]) for i, r in unwritten.items()},
            ).run(dispatch)
        except (BadInputError, RefusalError):  # It was held back until its inputs had been dropped.
            return UnwrittenUse()
        findings = [each for each in outcome.findings if each.rule == "unwritten-read"]
        copies = {index: _ranges(each.unwritten) for index, each in outcome.accesses.items()}
        return UnwrittenUse(findings, copies)


def _ranges(rows: Array) -> Ranges:
    """Each row is a start and an end, and perhaps an instruction."""
    return Ranges.of(rows[:, 0], rows[:, 1], rows[:, 2] if rows.shape[1] > 2 else 0)
