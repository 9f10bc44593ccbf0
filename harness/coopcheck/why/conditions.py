"""Picks from an invocation's path the branches that decided that a store would run.

A block depends on a branch if one arm of the branch always leads to the block, and another may
avoid it (control dependence, as in Ferrante, Ottenstein and Warren, 1987). That covers the `if`
and the loop around a store, and also an earlier `if (i >= n) return;`. Going back along the path,
the latest branch on which the store's block depends is the one that led there. The search then
goes on from that branch's own block, and from the start of a function to its call.
"""

from collections import defaultdict

from coopcheck.checking.localise.variant import blocks_of
from coopcheck.checking.localise.wiring import targets_of
from coopcheck.explain.lineage import Lineage
from coopcheck.model.dispatch import Dispatch
from coopcheck.spirv.module import Function, Module
from coopcheck.spirv.types import ARRAYS, chain, integer, pointee, size_of, steps
from coopcheck.why.path import InvocationPath, PathEvent
from coopcheck.why.sites import BRANCHES


def find_store(path: InvocationPath, lineage: Lineage, dispatch: Dispatch) -> int | None:
    """Which event is the lineage's store, or None if that cannot be told."""
    trace, store = lineage.trace, lineage.store
    number, buffer, offset = (
        int(each[store]) for each in (trace.instruction, trace.buffer, trace.offset)
    )
    runs = [at for at, each in enumerate(path.events) if each.site.instruction.number == number]
    if not path.is_complete:
        return None
    if len(runs) == 1:
        return runs[0]
    starts = {each.offset for each in dispatch.descriptors if each.buffer == buffer}
    for at in reversed(runs):
        stored = _bytes_stored(path.module, path.events[at])
        if any(offset - start in stored for start in starts):
            return at
    return None


def events_leading_to(path: InvocationPath, store: int) -> list[PathEvent]:
    """The deciding branches and calls in their order, and then the store. A loop counts once."""
    functions = {each.site.function for each in path.events[: store + 1]}
    deciders = {id: _deciding_blocks(path.module.functions[id]) for id in functions}
    current = path.events[store].site
    found = {current: path.events[store]}
    for event in reversed(path.events[:store]):
        site, instruction = event.site, event.site.instruction
        is_call = instruction.op == "OpFunctionCall" and instruction.args[0] == current.function
        decides = site.block in deciders[current.function][current.block]
        if is_call or (instruction.op in BRANCHES and decides):
            found.setdefault(site, event)
            current = site
    return list(found.values())[::-1]


def _deciding_blocks(function: Function) -> dict[str, set[str]]:
    """For each block, the blocks whose branch it depends on."""
    targets = {label: targets_of(block[-1]) for label, block in blocks_of(function).items()}
    # The post-dominators of a block: those that every way from it to the function's end visits.
    visited = {label: set(targets) for label in targets}
    is_changing = True
    while is_changing:
        is_changing = False
        for label in reversed(targets):
            later = [visited[each] for each in targets[label]] or [set()]
            if (found := set.intersection(*later) | {label}) != visited[label]:
                visited[label], is_changing = found, True
    deciders = defaultdict(set)
    for label, arms in targets.items():
        for arm in arms:
            for dependent in visited[arm] - (visited[label] - {label}):
                deciders[dependent].add(label)
    return deciders


def _bytes_stored(module: Module, event: PathEvent) -> range:
    """Counted from the start of the binding. It is empty for a store through a buffer reference."""
    pointer = event.site.instruction.args[0]
    root, ids = chain(module, pointer)
    if module[root].op != "OpVariable" or not event.site.subject:
        return range(0)
    indices = [int(event.values[i][0]) if i in event.values else integer(module, i) for i in ids]
    type = pointee(module, root)
    if module[type].op in ARRAYS:  # of descriptors
        type, indices = module[type].args[0], indices[1:]
    walk = zip(steps(module, type, indices), indices, strict=True)
    start = sum(step.offset + step.stride * (index or 0) for step, index in walk)
    return range(start, start + size_of(module, pointee(module, pointer)))
