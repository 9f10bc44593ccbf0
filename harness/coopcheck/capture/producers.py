"""Finds where an input of a captured dispatch came from: a dispatch, a transfer, or the host.

Nothing is interpreted here. Each earlier dispatch is taken to have written all of every buffer that
it may store to, so the caller checks that the one that is named did store there. If it did not, the
caller asks again without it.
"""

from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from coopcheck.capture.command_log import read_commands
from coopcheck.capture.index import read_index
from coopcheck.capture.records import IndexEntry
from coopcheck.dataflow.accesses import BufferUse, Edge, Footprint, Node
from coopcheck.dataflow.commands import Dispatched, Span
from coopcheck.dataflow.graph import DataFlowGraph
from coopcheck.dataflow.messages import title
from coopcheck.dataflow.ranges import Ranges


@dataclass(frozen=True)
class Producer:
    """The last writer of one byte."""

    writer: str  # in words
    copies: tuple[str, ...] = ()  # that brought the byte from there, the latest first
    # If a recorded dispatch wrote it: that, the index of its buffer, and the place in the buffer.
    entry: IndexEntry | None = None
    buffer: int = 0
    offset: int = 0


def producer_of(
    folder: Path, entry: IndexEntry, buffer: int, offset: int, excluded: Set[int]
) -> Producer | None:
    """`excluded` are the numbers of dispatches that did not store there. None without a log."""
    edges: dict[Node | int, list[Edge]] = {}  # by the transfer, or the dispatch's number
    logged: dict[int, Dispatched] = {}

    def note(edge: Edge) -> None:
        number = edge.consumer.dispatch
        edges.setdefault(edge.consumer if number is None else number, []).append(edge)

    graph = DataFlowGraph(note)
    for process, command in read_commands(folder):
        if process != entry.process:
            continue
        if not isinstance(command, Dispatched):
            graph.add(command)
        elif command.number == entry.number:
            logged[command.number] = command
            read = BufferUse(reads=Ranges.single(offset, offset + 1))
            graph.add(command, Footprint(entry.pipeline, {buffer: read}))
        else:
            logged[command.number] = command
            writable = () if command.number in excluded else command.may_write or ()
            uses = {
                index: BufferUse(writes=Ranges.single(0, span.size))
                for index, span in enumerate(writable)
            }
            graph.add(Dispatched(command.number, writable, command.may_write), Footprint("", uses))
        if entry.number in edges:
            break
    if entry.number not in logged or buffer >= len(logged[entry.number].buffers):
        return None

    span = logged[entry.number].buffers[buffer]
    allocation, byte = span.allocation, span.start + offset
    consumer: Node | int = entry.number
    copies: tuple[str, ...] = ()
    while writer := _writer(edges.get(consumer, []), allocation, byte):
        if writer.dispatch is not None:
            found = read_index(folder).entries.get((entry.process, writer.dispatch))
            for index, own in enumerate(logged[writer.dispatch].buffers):
                if found and found.record and _holds(own, allocation, byte):
                    return Producer(found.id, copies, found, index, byte - own.start)
            return Producer(f"dispatch {writer.dispatch}, which is not in the capture", copies)
        if not (source := _source(writer, allocation, byte)):
            return Producer("the host" if writer.queue is None else title(writer), copies)
        consumer, (allocation, byte), copies = writer, source, (*copies, title(writer))
    return Producer("no recorded command, so the host wrote it or nothing did", copies)


def _holds(span: Span, allocation: int, byte: int) -> bool:
    return span.allocation == allocation and span.start <= byte < span.start + span.size


def _writer(edges: list[Edge], allocation: int, byte: int) -> Node | None:
    for edge in edges:
        holds_it = len(edge.ranges & Ranges.single(byte, byte + 1))
        if holds_it and edge.read_through.allocation == allocation:
            return edge.producer
    return None


def _source(writer: Node, allocation: int, byte: int) -> tuple[int, int] | None:
    """The allocation and the byte from which a copy took this one."""
    for source, target in writer.copied:
        if _holds(target, allocation, byte):
            return source.allocation, source.start + byte - target.start
    return None
