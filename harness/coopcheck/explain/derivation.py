"""How one element was computed: the lines with their values, from its store back to the inputs.

The element's lineage has a node for each scalar that it was computed from. Here those nodes are
grouped by source line. Each line is shown once, however often it ran, with the values of its last
instruction and with the input elements that it read.
"""

import linecache
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from coopcheck.base.components import Array
from coopcheck.checking.bounds import positions_of
from coopcheck.checking.executions import Execution
from coopcheck.explain.lineage import SIZES, Lineage
from coopcheck.explain.naming import field_at, indexed, items_named
from coopcheck.model.buffers import Output
from coopcheck.model.jobs import Plan
from coopcheck.numerics.mistakes.wording import members
from coopcheck.spirv.module import Instruction, Place
from coopcheck.spirv.sources import source_named

MAX_STEPS = 40
VALUES_SHOWN = 4
SOURCE_WIDTH = 110


def derivation(plan: Plan, execution: Execution, lineage: Lineage, name: str) -> list[str]:
    """A line that ran many times is given once."""
    trace, store, dispatch = lineage.trace, lineage.store, execution.dispatch
    group = np.unravel_index(lineage.group, dispatch.groups[::-1])[::-1]
    bound = f" ± {trace.bound[store]:.2g}" if trace.bound[store] else ""
    lines = [
        f"{name} = {_spelt(lineage, store)}{bound}, stored by invocation "
        f"{trace.invocation[store]} of workgroup {tuple(map(int, group))}"
    ]
    steps = _steps(lineage)
    reading = [place for place in steps if (trace.buffer[steps[place]] >= 0).any()]
    shown = set(steps)
    if len(steps) > MAX_STEPS:  # keep the lines that read inputs, and those nearest to the store
        shown = {*reading[: MAX_STEPS // 2], *list(steps)[: MAX_STEPS // 2]}
    for place, nodes in steps.items():
        if place in shown:
            instruction = lineage.instructions[trace.instruction[nodes[-1]]]
            lines.append(f"{place}: {source_of(instruction, plan)}".rstrip(": "))
            lines += (f"    {text}" for text in _step(plan, execution, lineage, nodes))
    if left_out := len(steps) - len(shown):
        lines.append(f"and {left_out:,} more steps between these")
    return lines


def element_named(plan: Plan, output: Output, position: int) -> str:
    """From a position in the output's buffer."""
    tensors = plan.meaning.tensors if plan.meaning else ()
    for tensor in (each for each in tensors if each.name == output.name):
        if (is_there := tensor.positions() == position).any():
            return indexed(tensor, int(is_there.argmax()))
    if output.name:
        return f"{output.name}[{position}]"
    places = np.argwhere(positions_of(output) == position)
    return f"element {tuple(places[0, :2].tolist())}" if places.size else f"position {position}"


def _steps(lineage: Lineage) -> dict[Place, Array]:
    """The nodes of each line, starting with the line that ran last."""
    numbers, by_place = lineage.trace.instruction[lineage.nodes], defaultdict(list)
    for instruction in lineage.instructions_of(lineage.nodes[::-1]):
        by_place[instruction.place].append(instruction.number)
    return {place: lineage.nodes[np.isin(numbers, own)] for place, own in by_place.items()}


def _step(plan: Plan, execution: Execution, lineage: Lineage, nodes: Array) -> Iterator[str]:
    trace = lineage.trace
    results = nodes[trace.instruction[nodes] == trace.instruction[nodes[-1]]]
    results = results[(trace.component[results] >= 0) | (results == results[-1])]
    values = [_spelt(lineage, node) for node in results[:VALUES_SHOWN]]
    if len(results) > VALUES_SHOWN:
        values[-1] = f"... {_spelt(lineage, results[-1])}"
    lanes = np.unique(trace.invocation[results])
    lanes = lanes[lanes >= 0]
    often = f"  ({len(results):,} values)" if len(results) > VALUES_SHOWN else ""
    who = ""
    if lanes.size and lanes.tolist() != [trace.invocation[lineage.store]]:
        who = f"  in {members('invocation', np.isin(np.arange(lanes[-1] + 2), lanes))}"
    yield f"= {', '.join(values)}{often}{who}"
    loads = nodes[(trace.buffer[nodes] >= 0) & ~trace.is_store[nodes]]
    for buffer in np.unique(trace.buffer[loads]).tolist():
        own_loads = loads[trace.buffer[loads] == buffer]
        yield f"reads {_read(plan, execution, lineage, buffer, own_loads)}"


def _read(plan: Plan, execution: Execution, lineage: Lineage, buffer: int, loads: Array) -> str:
    offsets, regions = lineage.bytes_read(loads), execution.dispatch.regions
    tensors = (
        (each for each in plan.meaning.tensors if each.buffer == buffer) if plan.meaning else ()
    )
    for tensor in tensors:
        items, within = np.divmod(offsets, tensor.dtype.itemsize)
        read = dict.fromkeys(field_at(tensor, each) for each in np.unique(within).tolist())
        read.pop("", None)
        named = items_named(tensor, np.unique(items))
        return f"{', '.join(read)} of {named}" if read else named
    size, start = int(SIZES[lineage.trace.type[loads[0]]]), regions[buffer].start if regions else 0
    elements = np.unique((offsets - start) // size)
    if elements[0] < 0:
        return "the guard band before its buffer"
    mask = np.isin(np.arange(elements[-1] + 2), elements)
    return f"{members('element', mask)} of buffer {regions[buffer].name if regions else buffer}"


def source_of(instruction: Instruction, plan: Plan) -> str:
    """The text of its line, or else its disassembly."""
    place = instruction.place
    # A capture may be a stranger's, so the files that it names are not opened.
    if plan.recording or not place.line:
        return str(instruction)
    linecache.checkcache(file := str(source_named(place.file)))
    return linecache.getline(file, place.line).strip()[:SOURCE_WIDTH]


def _spelt(lineage: Lineage, node: int) -> str:
    value = lineage.trace.value(node)
    if isinstance(value, float):
        return f"{value:.9g}"
    return str(value - 2**32 if 2**32 - 2**16 <= value < 2**32 else value)  # most likely signed
