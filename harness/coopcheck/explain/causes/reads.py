"""Compares the input elements that an output was made from with those that its reference needs.

The lineage of the first wrong element says which elements the shader read for it, and the formula
of the reference says which it should have read. The difference between the two sets is the cause.
"""

from dataclasses import dataclass

import numpy as np

from coopcheck.base.components import Array
from coopcheck.explain.causes.miss import Miss
from coopcheck.explain.lineage import SIZES, Lineage
from coopcheck.explain.naming import items_named, items_of
from coopcheck.model.jobs import Cause
from coopcheck.model.meaning import NamedTensor
from coopcheck.numerics.mistakes.wording import listed
from coopcheck.spirv.flow import loops_around
from coopcheck.spirv.module import Instruction

LOADS_FOLLOWED = 4  # back through their addresses


@dataclass(frozen=True)
class Use:
    """Positions in one input's buffer, in elements or blocks."""

    tensor: NamedTensor
    loads: Array
    due: Array
    seen: Array
    repeats: float  # how often each byte that is read is read

    @property
    def missing(self) -> Array:
        return np.setdiff1d(self.due, self.seen)

    @property
    def is_stuck(self) -> bool:
        return bool(self.missing.size) and self.repeats * self.seen.size >= self.due.size

    @property
    def extra(self) -> Array:
        return np.setdiff1d(self.seen, self.due)


def uses_of(miss: Miss, lineage: Lineage) -> list[Use]:
    assert miss.structure and miss.element is not None
    uses = []
    for name, mask in miss.structure.needs(miss.tensor.shape, np.array([miss.element])).items():
        tensor = miss.inputs[name]
        loads = lineage.loads(tensor.buffer)
        read = lineage.bytes_read(loads)
        due = np.unique(tensor.positions()[mask] // tensor.per_item)
        repeats = SIZES[lineage.trace.type[loads]].sum() / max(1, read.size)
        uses.append(Use(tensor, loads, due, np.unique(read // tensor.dtype.itemsize), repeats))
    return uses


def explain(miss: Miss, uses: list[Use]) -> Cause | None:
    assert miss.element is not None
    element = miss.named(miss.element)
    if moved := [use for use in uses if use.missing.size and use.extra.size]:
        names, texts = zip(*map(_misplaced, moved), strict=True)
        return Cause(names[0], f"{element} reads {'; and '.join(texts)}", is_replayed=False)
    if unread := [use.tensor.name for use in uses if use.due.size and not use.seen.size]:
        text = f"{element} is made without {listed(unread)}, which is ignored"
        return Cause("input-ignored", text, is_replayed=False)
    for use in _stuck(uses):
        text = f"{element} reads {items_named(use.tensor, use.seen)} again and again"
        text += f", and never {items_named(use.tensor, use.missing)}: the index does not advance"
        return Cause("first-block", text, is_replayed=False)
    if lacking := [items_named(use.tensor, use.missing) for use in uses if use.missing.size]:
        text = f"terms are dropped: {element} is made without {listed(lacking)}"
        return Cause("terms-dropped", text, is_replayed=False)
    if surplus := [items_named(use.tensor, use.extra) for use in uses if use.extra.size]:
        text = f"there are terms too many: {element} also takes in {listed(surplus)}"
        return Cause("terms-extra", text, is_replayed=False)
    return None


def _stuck(uses: list[Use]) -> list[Use]:
    """Where all the inputs fall short, it is the loop that does."""
    is_partial = any(not use.missing.size for use in uses)
    return [use for use in uses if use.is_stuck and is_partial]


def _misplaced(use: Use) -> tuple[str, str]:
    tensor, places = use.tensor, items_of(use.tensor)
    text = f"{items_named(tensor, use.seen)} instead of {items_named(tensor, use.due)}"
    packed = np.flatnonzero(np.isin(places, use.due))
    if np.array_equal(use.seen, packed + tensor.placement.offset):
        return "pitch-ignored", f"{text}: its pitch is ignored, and rows are taken as packed"
    if np.array_equal(use.seen, use.due - tensor.placement.offset):
        return "offset-ignored", f"{text}: its offset is ignored"
    if use.seen.size != use.due.size or np.ptp(shift := use.seen - use.due):
        return "wrong-elements", f"{text}: an index or a stride is wrong"
    unit, distance = "blocks" if tensor.per_item > 1 else "elements", int(shift[0])
    text += f", {abs(distance):,} {unit} too {'early' if distance < 0 else 'late'}"
    first_batch = places.reshape(-1, *places.shape[-2:])[0]
    is_later_batch = use.due[0] > first_batch.max() or use.seen[0] > first_batch.max()
    if places.ndim > 2 and is_later_batch:
        return "batch-stride", f"{text}: the batch's offset or stride is wrong"
    return "wrong-offset", f"{text}: an offset is wrong"


def suspects(lineage: Lineage, uses: list[Use]) -> list[tuple[Instruction, str]]:
    """The loads that go wrong, and what only their addresses or their loops have."""
    moved = [use for use in uses if use.extra.size] or _stuck(uses)
    found = []
    for use in moved or [use for use in uses if use.missing.size]:
        strays = use.loads
        if use.extra.size:
            items = lineage.trace.offset[use.loads] // use.tensor.dtype.itemsize
            strays = use.loads[np.isin(items, use.extra)]
        loads = lineage.instructions_of(strays)[:2]
        found += [(each, f"reads {use.tensor.name}") for each in loads]
        if moved:
            sound = (u.loads[-1:] for u in uses if not (u.extra.size or u.missing.size))
            cleared = lineage.addressing(int(node) for nodes in sound for node in nodes)
            own = [each for each in lineage.addressing(_spread(strays)) if each not in cleared]
            found += [(each, f"part of the address in {use.tensor.name}") for each in own]
        else:
            found += [
                (loop, "a loop around it")
                for e in loads
                for loop in loops_around(lineage.module, e)
            ]
    return found


def _spread(nodes: Array) -> list[int]:
    return [int(each) for each in nodes[:: -(-len(nodes) // LOADS_FOLLOWED) or 1]]
