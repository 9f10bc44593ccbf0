"""Puts a check before each ordinary load, store and atomic that could leave its array or buffer."""

from harness.engines.twin.record import SPARE_WORDS
from harness.engines.twin.workshop import Site, Workshop
from harness.numerics.addressing.access import U32_MAX
from harness.spirv import types
from harness.spirv.matrices import MATRIX
from harness.spirv.module import Instruction
from harness.spirv.types import ARRAYS, PHYSICAL, integer, pointee, size_of


def guard(shop: Workshop, each: Instruction) -> None:
    """Emits the checks, and points the instruction at what they return."""
    is_access = each.op in ("OpLoad", "OpStore") or each.op.startswith("OpAtomic")
    for at in range(2 if each.op == "OpCopyMemory" else is_access):
        is_physical = types.storage_class(shop.module, each.args[at]) == PHYSICAL
        each.args[at] = (_by_address if is_physical else _by_index)(shop, each, each.args[at])


def _by_address(shop: Workshop, each: Instruction, pointer: str) -> str:
    size = size_of(shop.module, pointee(shop.module, pointer))
    if size > 4 * SPARE_WORDS:
        return pointer
    masks = (at for at, word in enumerate(each.args) if "Aligned" in word)
    alignment = next((int(each.args[at + 1]) for at in masks), size)
    if size == 1 and alignment == 2:  # as llama.cpp declares blocks of odd size
        alignment = 1
    site = shop.site(Site(each, alignment=alignment))
    address = shop.emit("OpConvertPtrToU", shop.u64, pointer)
    check = shop.functions("guards", {})["checked_address"]
    checked = shop.call(check, address, shop.constant(size), shop.constant(alignment), site)
    return shop.emit("OpConvertUToPtr", shop.module[pointer].type, checked)


def _by_index(shop: Workshop, each: Instruction, pointer: str) -> str:
    module = shop.module
    root, indices = types.chain(module, pointer)
    known = [integer(module, index) for index in indices]
    binding = module.number(root, "Binding")
    name, offset, is_outermost = module.names.get(root, ""), 0, binding is not None
    checked = list(indices)
    for at, step in enumerate(types.steps(module, pointee(module, root), known)):
        composite, index, offset = step.composite, known[at], offset + step.offset
        if composite.op == "OpTypeStruct":
            member = module.member_names.get((composite.result, index or 0), "")
            name = ".".join(filter(None, (name, member)))
            continue
        length = _length(shop, composite)
        in_buffer = is_outermost and composite.op in ARRAYS
        is_outermost = False
        if index is not None and index < length and not in_buffer:
            continue
        functions, limit = shop.functions("guards", {}), shop.constant(length)
        if in_buffer:
            first_end = offset + size_of(module, composite.args[0])
            numbers = (binding or 0, first_end, step.stride, length)
            limit = shop.call(functions["elements_in"], *map(shop.constant, numbers))
        site = shop.site(Site(each, name or "an array", binding if in_buffer else None))
        checked[at] = shop.call(functions["checked_index"], shop.word(indices[at]), limit, site)
    if checked == indices:
        return pointer
    return shop.emit("OpAccessChain", module[pointer].type, root, *checked)


def _length(shop: Workshop, composite: Instruction) -> int:
    if composite.op == MATRIX:
        return shop.length(shop.matrices[composite.result])
    if composite.op == "OpTypeArray":
        return integer(shop.module, composite.args[1]) or U32_MAX
    return U32_MAX if composite.op == "OpTypeRuntimeArray" else int(composite.args[1])
