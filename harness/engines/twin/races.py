"""Notes each access to shared memory and each barrier, so that a missing barrier shows."""

from harness.engines.twin.workshop import Site, Workshop
from harness.spirv import types
from harness.spirv.module import Instruction
from harness.spirv.types import integer, pointee, size_of

_WORKGROUP_SCOPE = 2
_ACCESSES = {"OpLoad": 0, "OpStore": 1}
_ATOMIC = 2


def watch(shop: Workshop, each: Instruction, matrix: Instruction | None = None) -> None:
    """Call it before emitting `each`, which may be part of a matrix's load or store."""
    module = shop.module
    if not shop.shared_cells:
        return
    functions = shop.functions("races", {"CELLS": shop.cell_count})
    if each.op == "OpControlBarrier":
        is_workgroup = integer(module, each.args[0]) == _WORKGROUP_SCOPE
        shop.call(functions["passed_barrier"], shop.constant(int(is_workgroup)))
    if each.op not in _ACCESSES and not each.op.startswith("OpAtomic"):
        return
    root, indices = types.chain(module, each.args[0])
    if root not in shop.shared_cells:
        return

    first, cell_bytes = shop.shared_cells[root]
    cell = shop.constant(first)
    walked = types.steps(module, pointee(module, root), [integer(module, i) for i in indices])
    for step, index in zip(walked, indices, strict=True):
        term = shop.emit(
            "OpIMul", shop.u32, shop.word(index), shop.constant(step.stride // cell_bytes)
        )
        term = shop.emit("OpIAdd", shop.u32, term, shop.constant(step.offset // cell_bytes))
        cell = shop.emit("OpIAdd", shop.u32, cell, term)
    cells = size_of(module, pointee(module, each.args[0])) // cell_bytes
    access = _ACCESSES.get(each.op, _ATOMIC)
    site = shop.site(Site(matrix or each, module.names.get(root, "shared memory"), is_race=True))
    shop.call(
        functions["touch"], cell, *map(shop.constant, (cells, access, int(bool(matrix)))), site
    )
