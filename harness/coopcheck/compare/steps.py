"""A capture as a list of steps: each dispatch with its inputs, its outputs and their producers.

Nothing is interpreted. What a dispatch wrote is taken from the bytes that it changed, and it is
taken to read all of each binding that its shader loads from. The data-flow graph links the two,
through any copies. Where the log cannot, as in a capture of format 1, equal contents link them.
"""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coopcheck.base.components import COMPONENTS, WIDEST_SCALAR, Array
from coopcheck.base.errors import SourceError
from coopcheck.capture.assemble import read_record
from coopcheck.capture.command_log import read_commands
from coopcheck.capture.index import read_index
from coopcheck.capture.records import Contents, IndexEntry, Record
from coopcheck.capture.store import Store
from coopcheck.compare.contents import ContentsReader
from coopcheck.compare.interface import STRUCTURE, BindingUse, ShaderInterface, interface_of
from coopcheck.compare.values import Values, guessed_scalar, sketch
from coopcheck.dataflow.accesses import BufferUse, Edge, Footprint, Node
from coopcheck.dataflow.commands import Dispatched, Span
from coopcheck.dataflow.graph import DataFlowGraph
from coopcheck.dataflow.ranges import NOTHING, Ranges
from coopcheck.model.dispatch import NULL, Binding
from coopcheck.spirv import reader

# An element that happens to keep its value leaves a hole in what changed. Holes up to this many
# bytes count as written.
MAX_HOLE = 64
DENSE = 0.9
TYPE_SAMPLE_BYTES = 1 << 16

# Two runs are read side by side, and a worker can announce only one shader at a time.
_READING_SHADER = threading.Lock()


@dataclass(eq=False)
class Port:
    """One binding of a dispatch, or one buffer that it reaches by its address."""

    step: "RunStep" = field(repr=False)
    key: tuple[int, int, int]  # the set, the binding and the element; the set is -1 for an address
    name: str
    buffer: int
    offset: int
    size: int
    use: BindingUse
    span: Span | None = None  # where it lies, if the capture says
    producers: set["StepOutput"] = field(
        default_factory=set
    )  # the dispatches whose results it holds

    @property
    def contents(self) -> tuple[Contents, int, int]:
        """Equal for ports that hold the same bytes before their dispatches."""
        assert self.step.record
        return self.step.record.buffers[self.buffer].before, self.offset, self.size


@dataclass(eq=False)
class StepOutput:
    """What a dispatch left in a binding that it may store to. It may have changed nothing."""

    port: Port
    index: int  # among all outputs of its run
    scalar: str
    is_structure: bool  # of several types, so that it is only ever equal or not
    written: Ranges  # in the buffer
    first: int  # the first element that changed
    count: int  # of the elements from that one to the last that changed
    is_dense: bool  # nearly all of those changed
    digest: Contents  # of those
    head: Array
    quantiles: Array
    consumers: list["RunStep"] = field(default_factory=list, repr=False)

    @property
    def step(self) -> "RunStep":
        return self.port.step

    @property
    def is_float(self) -> bool:
        return COMPONENTS[self.scalar].is_float

    @property
    def end(self) -> int:
        """The byte of the binding after the last one that changed."""
        return (self.first + self.count) * COMPONENTS[self.scalar].dtype.itemsize

    @property
    def capacity(self) -> int:
        return self.port.size // COMPONENTS[self.scalar].dtype.itemsize


@dataclass(eq=False)
class RunStep:
    entry: IndexEntry
    index: int
    record: Record | None = field(default=None, repr=False)  # None if it has no contents to compare
    shader: ShaderInterface = field(default_factory=ShaderInterface, repr=False)
    ports: list[Port] = field(default_factory=list, repr=False)
    outputs: list[StepOutput] = field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        return self.entry.pipeline

    @property
    def inputs(self) -> list[Port]:
        return [port for port in self.ports if port.use.is_read]

    @property
    def producers(self) -> set[StepOutput]:
        return {output for port in self.inputs for output in port.producers}


class CapturedRun:
    """Reads every output once. Call it in a worker, since it reads shaders."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.store, self.index = folder, Store(folder), read_index(folder)
        self.steps: list[RunStep] = []
        self.outputs: list[StepOutput] = []
        self._contents = ContentsReader(self.store)
        self._interfaces: dict[str, ShaderInterface] = {}
        for entry in self.index.entries.values():
            self.steps.append(self._step(entry))
        self._link_through_graph()
        self._link_by_contents()
        for step in self.steps:
            for output in step.producers:
                output.consumers.append(step)

    def bytes_of(self, port: Port, is_after: bool = False, part: slice = slice(None)) -> Array:
        assert port.step.record
        buffer = port.step.record.buffers[port.buffer]
        contents = buffer.after if is_after and buffer.after else buffer.before
        start, end, _ = part.indices(port.size)
        return self._contents.read(contents, buffer.size, port.offset + start, port.offset + end)

    def values_of(self, port: Port, scalar: str, count: int) -> Values:
        """The binding's first `count` elements, or all if it has fewer."""
        component = COMPONENTS[scalar]
        part = slice(count * component.dtype.itemsize)
        before, after = (
            whole(self.bytes_of(port, state, part), component.bits) for state in (False, True)
        )
        changed = np.flatnonzero(before != after)
        return Values(after.view(component.dtype), changed, component.is_float)

    def extent_of(self, output: StepOutput) -> Array:
        """The elements from the first that changed to the last."""
        dtype = COMPONENTS[output.scalar].dtype
        part = slice(output.first * dtype.itemsize, output.end)
        return whole(self.bytes_of(output.port, True, part), dtype)

    def _step(self, entry: IndexEntry) -> RunStep:
        step = RunStep(entry, len(self.steps))
        if not entry.record or not (record := read_record(self.store, entry.record)).is_finished:
            return step
        if record.spirv not in self._interfaces:
            try:
                with _READING_SHADER:
                    module = reader.load(self.store.read(record.spirv), entry.pipeline)
                self._interfaces[record.spirv] = interface_of(module)
            except SourceError:  # Its values can be compared all the same.
                self._interfaces[record.spirv] = ShaderInterface()
        step.record, step.shader = record, self._interfaces[record.spirv]
        step.ports = list(_ports(step, record))
        seen: set[tuple[int, ...]] = set()
        for port in sorted(step.ports, key=lambda each: each.size):
            if port.use.is_written and record.buffers[port.buffer].after:
                output = self._output(port)
                # Bindings may overlap. The smallest that holds a change stands for it.
                extent = [*output.written.starts[:1], *output.written.ends[-1:]]
                if (place := (port.buffer, *(extent or (port.offset, port.size, 0)))) not in seen:
                    seen.add(place)
                    step.outputs.append(output)
                    self.outputs.append(output)
        return step

    def _changed_part(self, port: Port) -> slice:
        """A part of the binding that holds all its changes, and only whole elements."""
        assert port.step.record
        buffer = port.step.record.buffers[port.buffer]
        assert buffer.after
        limits = self._contents.changed_part(buffer.before, buffer.after, buffer.size)
        start, end = (min(max(limit - port.offset, 0), port.size) for limit in limits)
        return slice(start - start % WIDEST_SCALAR, end + -end % WIDEST_SCALAR)

    def _output(self, port: Port) -> StepOutput:
        assert port.step.record
        part = self._changed_part(port)
        before, after = self.bytes_of(port, False, part), self.bytes_of(port, True, part)
        # One range may be bound once for each type that the shader could be set to store.
        place = port.buffer, port.offset, port.size
        aliases = (p for p in port.step.ports if (p.buffer, p.offset, p.size) == place)
        declared = {scalar for each in aliases for scalar in each.use.stored_scalars}
        scalar = guessed_scalar(_first_changes(before, after), declared)
        component = COMPONENTS[scalar]
        is_changed = whole(before, component.bits) != whole(after, component.bits)
        edges = np.flatnonzero(np.diff(is_changed, prepend=False, append=False))
        starts, ends = edges[::2], edges[1::2]
        extent = slice(int(starts[0]), int(ends[-1])) if edges.size else slice(0, 0)
        elements = whole(after, component.dtype)[extent]

        width = component.dtype.itemsize
        is_hole = (starts[1:] - ends[:-1]) * width <= MAX_HOLE
        filled = np.append(np.where(is_hole, starts[1:], ends[:-1]), ends[-1:])
        buffer = port.step.record.buffers[port.buffer]
        digest = buffer.after if elements.nbytes == buffer.size else None
        head, quantiles = sketch(elements, is_changed[extent])
        return StepOutput(
            port=port,
            index=len(self.outputs),
            scalar=scalar,
            is_structure=STRUCTURE in declared,
            written=Ranges.of(starts * width, filled * width).shifted(port.offset + part.start),
            first=part.start // width + extent.start if elements.size else 0,
            count=elements.size,
            is_dense=int((ends - starts).sum()) >= DENSE * elements.size,
            digest=digest or hashlib.sha256(elements.view(np.uint8).data).hexdigest(),
            head=head,
            quantiles=quantiles,
        )

    def _link_through_graph(self) -> None:
        steps = {(step.entry.process, step.entry.number): step for step in self.steps}
        linkers: dict[int, _Linker] = {}
        for process, command in read_commands(self.folder):
            if process not in linkers:
                linkers[process] = _Linker()
            step = steps.get((process, command.number)) if isinstance(command, Dispatched) else None
            if step and isinstance(command, Dispatched):
                linkers[process].add_dispatch(command, step)
            else:
                linkers[process].graph.add(command)

    def _link_by_contents(self) -> None:
        """This also follows a result that the host reads and gives back unchanged."""
        by_contents: dict[Contents, list[StepOutput]] = {}
        for step in self.steps:
            for port in step.inputs:
                if not port.producers:
                    port.producers.update(by_contents.get(port.contents[0], ()))
            changed = defaultdict(list)
            for output in step.outputs:
                assert step.record
                if output.count and (after := step.record.buffers[output.port.buffer].after):
                    changed[after].append(output)
            by_contents |= changed


def whole(data: Array, dtype: np.dtype[np.generic]) -> Array:
    """As many elements as the bytes hold."""
    return data[: data.size - data.size % dtype.itemsize].view(dtype)


def _first_changes(before: Array, after: Array) -> Array:
    """The bytes from the first change on, as far as is needed to tell their type."""
    for start in range(0, after.size, TYPE_SAMPLE_BYTES):
        part = slice(start, start + TYPE_SAMPLE_BYTES)
        if (changed := np.flatnonzero(before[part] != after[part])).size:
            return after[part][changed[0] // 8 * 8 : changed[-1] // 4 * 4 + 4]
    return after[:0]


def _ports(step: RunStep, record: Record) -> Iterator[Port]:
    bound = set()
    for binding in record.bindings:
        if binding.buffer == NULL:
            continue
        use = step.shader.bindings.get((binding.set, binding.binding))
        if binding.image or not step.shader.bindings:
            scalars = _texel_scalars(binding)
            use = BindingUse("", True, binding.kind.startswith("storage"), scalars, scalars)
        if use:
            bound.add(binding.buffer)
            key = binding.set, binding.binding, binding.element
            size = binding.size or 0
            yield Port(step, key, _name(binding, use), binding.buffer, binding.offset, size, use)
    reached = dict.fromkeys(pointer.target for pointer in record.pointers)
    for number, index in enumerate(target for target in reached if target not in bound):
        buffer = record.buffers[index]
        use = BindingUse(is_read=True, is_written=buffer.is_written)
        yield Port(step, (-1, number, 0), buffer.name, index, 0, buffer.size, use)


def _texel_scalars(binding: Binding) -> set[str]:
    if not binding.image:
        return set()
    for bits in ("16", "32"):
        if binding.image.format.endswith(f"{bits}_SFLOAT"):
            return {f"f{bits}"}
    return {"u32"} if binding.image.format.endswith(("32_UINT", "32_SINT")) else {"u8"}


def _name(binding: Binding, use: BindingUse) -> str:
    place = f"binding {binding.binding}"
    if binding.element:
        place += f"[{binding.element}]"
    if binding.set:
        place += f" of set {binding.set}"
    return f"{use.name} ({place})" if use.name else place


class _Linker:
    """Feeds the log of one process to its graph, and notes each edge on the port that it enters."""

    def __init__(self) -> None:
        self.graph = DataFlowGraph(self._on_edge, checks_barriers=False)
        self._steps: dict[int, RunStep] = {}
        self._copied: dict[Node, set[StepOutput]] = defaultdict(set)  # what each transfer carries

    def add_dispatch(self, command: Dispatched, step: RunStep) -> None:
        if not step.record or len(command.buffers) != len(step.record.buffers):
            self.graph.add(command)
            return
        self._steps[command.number] = step
        reads: dict[int, Ranges] = defaultdict(lambda: NOTHING)
        writes: dict[int, Ranges] = defaultdict(lambda: NOTHING)
        for port in step.ports:
            buffer = command.buffers[port.buffer]
            port.span = Span(buffer.allocation, buffer.start + port.offset, port.size)
            if port.use.is_read:
                reads[port.buffer] |= Ranges.single(port.offset, port.offset + port.size)
        for output in step.outputs:
            writes[output.port.buffer] |= output.written
        uses = {index: BufferUse(reads[index], writes[index]) for index in {*reads, *writes}}
        self.graph.add(command, Footprint(step.name, uses, is_complete=True))

    def _on_edge(self, edge: Edge) -> None:
        def overlaps(port: Port, ranges: Ranges) -> bool:
            """The ranges lie in the port's buffer."""
            if not port.span or port.span.allocation != edge.read_through.allocation:
                return False
            return bool(len(edge.ranges & ranges.shifted(port.span.start - port.offset)))

        sources = self._copied.get(edge.producer, set())
        if edge.producer.dispatch in self._steps:
            outputs = self._steps[edge.producer.dispatch].outputs
            sources = {output for output in outputs if overlaps(output.port, output.written)}
        if edge.consumer.dispatch is None:
            self._copied[edge.consumer] |= sources
        elif sources and (step := self._steps.get(edge.consumer.dispatch)):
            for port in step.inputs:
                if overlaps(port, Ranges.single(port.offset, port.offset + port.size)):
                    port.producers |= sources
