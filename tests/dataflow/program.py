"""Writes the log of a small program by hand, and feeds it to the graph."""

from itertools import count

import numpy as np

from coopcheck.dataflow import commands, stages
from coopcheck.dataflow.accesses import BufferUse, Footprint, ShaderFacts, UnwrittenUse
from coopcheck.dataflow.commands import Dependency, Signal, Span
from coopcheck.dataflow.graph import DataFlowGraph
from coopcheck.dataflow.ranges import Ranges
from coopcheck.model.finding import Finding

SIZE = 512
LOAD, STORE, ATOMIC = 10, 20, 30  # instructions, which are on the lines of the same numbers
LINES = {number: ("a.comp", number) for number in (LOAD, STORE, ATOMIC)}

# A stage mask with an access mask.
SHADER = stages.COMPUTE_SHADER, 0x20 | 0x40
SHADER_READS = stages.COMPUTE_SHADER, 0x20
SHADER_WRITES = stages.COMPUTE_SHADER, 0x40
SHADER_ORDER = stages.COMPUTE_SHADER, 0
TRANSFER = stages.ALL_TRANSFER, 0x800 | 0x1000
TRANSFER_ORDER = stages.ALL_TRANSFER, 0
INDIRECT = stages.DRAW_INDIRECT, 0x1
HOST = stages.HOST, 0x2000
ANY = commands.ALL_COMMANDS, 0x8000 | 0x10000


def part(span, start, size):
    return Span(span.allocation, span.start + start, size)


def dependency(source, target, span=None, **rest):
    masks = zip(
        ("src_stages", "src_access", "dst_stages", "dst_access"), source + target, strict=True
    )
    return Dependency(**dict(masks), span=span, **rest)


class Program:
    """Commands go to queue 0, unless `begin` has named another."""

    def __init__(self, **options):
        self.graph, self._ids, self._numbers = DataFlowGraph(**options), count(100), count()
        self._is_open = False

    def new_id(self):
        return next(self._ids)

    def buffer(self, is_written=True, **options):
        number = self.new_id()
        self.graph.add(commands.Allocate(number, SIZE, is_zeroed=is_written, **options))
        return Span(number, 0, SIZE)

    def mapped(self, is_written=True):
        span = self.buffer(is_written=False)
        self.graph.add(commands.Map(span.allocation, is_marked=True, is_watched=True))
        if is_written:
            self.changed(span)
        return span

    def changed(self, span):
        self.graph.add(commands.Changed(span.allocation, ((span.start, span.start + span.size),)))

    def begin(self, queue=0, waits=()):
        self.graph.add(commands.BatchStart(queue, tuple(waits)))
        self._is_open = True

    def record(self, command, footprint=None):
        if not self._is_open:
            self.begin()
        self.graph.add(command, footprint)

    def submit(self, *signals):
        fence = Signal(self.new_id())
        self.record(commands.BatchEnd((*signals, fence)))
        self._is_open = False
        return fence

    def wait(self, *signals):
        self.graph.add(commands.HostWait(signals))

    def barrier(self, source=SHADER, target=SHADER, span=None, events=(), **rest):
        self.record(commands.Barrier((dependency(source, target, span, **rest),), events))

    def copy(self, source, target):
        self.record(commands.TransferCommand("vkCmdCopyBuffer", "copy", (source,), (target,)))

    def fill(self, target):
        self.record(commands.TransferCommand("vkCmdFillBuffer", "clear", (), (target,)))

    def run(self, reads=None, writes=None, atomics=None, indirect=None, copies=False, **shader):
        """Binds the whole allocation of each span, and touches the span. Returns its number."""
        spans, uses = [], {}
        for span, load, store in ((reads, LOAD, 0), (writes, 0, STORE), (atomics, ATOMIC, ATOMIC)):
            if span:
                starts = span.start + span.row_pitch * np.arange(span.rows)
                touched = [
                    Ranges.of(starts[: at * SIZE], starts + span.size, at) for at in (load, store)
                ]
                uses[len(spans)] = BufferUse(*touched, name=f"binding {len(spans)}")
                spans.append(Span(span.allocation, 0, SIZE))

        def follow_unwritten(unwritten):
            if copies:
                return UnwrittenUse(copied_to={1: unwritten[0]})
            return UnwrittenUse([Finding(rule="unwritten-read", message="it reaches an output")])

        facts = ShaderFacts(LINES, frozenset([ATOMIC] if atomics else []), **shader)
        command = commands.Dispatched(next(self._numbers), tuple(spans), tuple(spans), indirect)
        self.record(command, Footprint("shader", uses, True, facts, follow_unwritten))
        return command.number

    def run_unknown(self, may_write):
        self.record(commands.Dispatched(next(self._numbers), may_write=may_write))

    def findings(self):
        return [(at, each) for at, found in self.graph.finish().items() for each in found]

    def rules(self):
        return [(at, each.rule) for at, each in self.findings() if each.level == "error"]
