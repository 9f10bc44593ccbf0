"""The nodes of the data-flow graph, and what the graph is told about a dispatch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from coopcheck.dataflow.commands import Span
from coopcheck.dataflow.ranges import NOTHING, Ranges
from coopcheck.dataflow.stages import STORAGE_READ, AccessType
from coopcheck.model.finding import Finding

MAX_RUNS = 1 << 22  # in one span


@dataclass(frozen=True)
class ShaderFacts:
    """What the checks need to know about a shader's instructions, which are named by number."""

    lines: Mapping[int, tuple[str, int]] = field(default_factory=dict)  # the file and the line
    atomics: frozenset[int] = frozenset()
    # It makes its own stores available and its own loads visible, as `coherent` does in GLSL.
    is_coherent: bool = False


@dataclass(frozen=True)
class BufferUse:
    """The bytes of one buffer that a dispatch touched, each tagged with the instruction."""

    reads: Ranges = NOTHING
    writes: Ranges = NOTHING
    read_type: AccessType = STORAGE_READ
    name: str = ""


@dataclass(frozen=True)
class UnwrittenUse:
    """What a shader did with the never-written bytes that it loaded."""

    findings: Sequence[Finding] = ()  # where they reached an output, an address or a branch
    copied_to: Mapping[int, Ranges] = field(default_factory=dict)  # by buffer


@dataclass(frozen=True)
class Footprint:
    """All that is known about what one dispatch did to memory.

    Every access here must have happened. Unless `is_complete`, there may have been others.
    """

    name: str
    buffers: Mapping[int, BufferUse] = field(default_factory=dict)  # by index in the dispatch
    is_complete: bool = False
    shader: ShaderFacts = ShaderFacts()
    # Runs the dispatch again, given the never-written bytes of each buffer.
    follow_unwritten: Callable[[Mapping[int, Ranges]], UnwrittenUse] | None = None


@dataclass(slots=True, eq=False)
class Node:
    """One execution of a command that touches memory, or one write by the host."""

    name: str
    queue: int | None  # None on the host
    position: int  # how many synchronization operations came before it, on all queues
    batch: int = 0
    dispatch: int | None = None  # its number, if it is a dispatch
    previous_dispatch: int | None = None
    shader: ShaderFacts = ShaderFacts()
    copied: tuple[tuple[Span, Span], ...] = ()  # by a copy: from where and to where, byte for byte
    waits_for_host: bool = False  # it comes after a wait for an event that the host sets


@dataclass(slots=True, eq=False)
class MemoryAccess:
    """All the reads, or all the writes, of one type that one node makes in one allocation."""

    node: Node
    type: AccessType
    span: Span  # the buffer through which it went
    name: str = ""  # the shader's name for that buffer
    is_read_later: bool = False


@dataclass(frozen=True, slots=True)
class Edge:
    """Some bytes that a command read, and who wrote them last."""

    producer: Node
    consumer: Node
    read_through: Span
    ranges: Ranges  # in the allocation


def ranges_of(span: Span) -> Ranges:
    """A box with too many rows to list is taken as all the bytes from its first to its last."""
    if span.rows * span.slices == 1 or not is_exact(span):
        last = (span.rows - 1) * span.row_pitch + (span.slices - 1) * span.slice_pitch
        return Ranges.single(span.start, min(span.start + last + span.size, 2**61))
    slices = np.arange(span.slices, dtype=np.int64) * span.slice_pitch
    rows = np.arange(span.rows, dtype=np.int64) * span.row_pitch
    starts = span.start + np.add.outer(slices, rows).ravel()
    return Ranges.of(starts, starts + span.size)


def is_exact(span: Span) -> bool:
    return span.rows * span.slices <= MAX_RUNS
