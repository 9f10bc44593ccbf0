"""Lets a shader that was written for one subgroup size run on a device with a smaller one."""

from math import prod

from harness.engines.twin.workshop import RefusalError, Workshop
from harness.spirv.matrices import MATRIX, matrix_of
from harness.spirv.module import Instruction, Module
from harness.spirv.specialize import workgroup_size
from harness.spirv.types import integer

_WORKGROUP, _SUBGROUP = 2, 3


def can_tell_size(module: Module, entry: str, size: int) -> bool:
    """Whether the shader might compute something else with larger subgroups than these."""
    if prod(workgroup_size(module, entry)) <= size:
        return False
    types = (each.result for each in module.declarations if each.op == MATRIX)
    return any(matrix_of(module, type).scope == "subgroup" for type in types) or any(
        _built_in(module, each) or _is_operation(each) or _is_barrier(module, each)
        for each in module.code(entry)
    )


def emulate(shop: Workshop, each: Instruction) -> str | None:
    """The id of the instruction's result, if it is replaced."""
    module, settings = shop.module, shop.settings
    name = _built_in(module, each) or (each.op if _is_operation(each) else None)
    if _is_barrier(module, each) and shop.invocations <= settings.subgroup:
        each.args[:2] = [shop.constant(_WORKGROUP)] * 2
    elif name or _is_barrier(module, each):
        sizes = {"SIZE": settings.subgroup, "DEVICE_SIZE": settings.device_subgroup}
        if name not in (functions := shop.functions("subgroups", sizes)):
            detail = f"for subgroups of {settings.subgroup} on a device with {sizes['DEVICE_SIZE']}"
            raise RefusalError.of(each, detail)
        return shop.call(functions[name])
    return None


def relax_barriers(module: Module) -> None:
    """At a subgroup barrier, lavapipe abandons the workgroup if another subgroup has ended."""
    for each in (each for function in module.functions.values() for each in function.body):
        if _is_barrier(module, each):
            each.op, each.args = "OpMemoryBarrier", each.args[1:]


def _built_in(module: Module, each: Instruction) -> str | None:
    is_read = each.op in ("OpLoad", "OpAccessChain")
    name = module.decoration(each.args[0], "BuiltIn") if is_read else None
    return name[0] if name and "Subgroup" in name[0] else None


def _is_operation(each: Instruction) -> bool:
    return each.op.startswith(("OpGroup", "OpSubgroup"))


def _is_barrier(module: Module, each: Instruction) -> bool:
    return each.op == "OpControlBarrier" and integer(module, each.args[0]) == _SUBGROUP
