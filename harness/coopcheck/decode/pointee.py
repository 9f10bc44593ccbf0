"""Reads a compiled decode callback, for the size of its block type and for subgroup operations."""

from coopcheck.spirv.module import Module
from coopcheck.spirv.types import ARRAYS, size_of


def block_size(module: Module, name: str) -> int | None:
    # A struct that is also a variable's type is declared twice, once without a layout.
    laid_out = (
        id
        for id, each in module.names.items()
        if each == name and module.number(id, "Offset", 0) is not None
    )
    return next((size_of(module, id) for id in laid_out if _is_sized(module, id)), None)


def has_subgroup_operations(module: Module) -> bool:
    """The capability GroupNonUniform alone does not count, since built-in variables need it."""
    capabilities = [each.args[0] for each in module.in_preamble("OpCapability")]
    return any(
        name.startswith("GroupNonUniform") and name != "GroupNonUniform" for name in capabilities
    )


def _is_sized(module: Module, type: str) -> bool:
    found = module[type]
    if found.op in ARRAYS:
        is_fixed = found.op == "OpTypeArray" and module[found.args[1]].op == "OpConstant"
        return is_fixed and _is_sized(module, found.args[0])
    return found.op != "OpTypeStruct" or all(_is_sized(module, each) for each in found.args)
