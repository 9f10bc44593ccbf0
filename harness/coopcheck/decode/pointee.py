"""What only the compiled callback shows: the size of its block type, and subgroup operations."""

from coopcheck.spirv import reader
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import ARRAYS, size_of

_NAME = "the callback"


def struct_size(spirv: bytes, name: str) -> int | None:
    """Up to the end of its last member. None if a member has no fixed size."""
    return block_size(reader.load(spirv, _NAME), name)


def uses_subgroup_operations(spirv: bytes) -> bool:
    return has_subgroup_operations(reader.load(spirv, _NAME))


def block_size(module: Module, name: str) -> int | None:
    # A struct that is also a variable's type is declared twice, once without a layout.
    laid_out = (
        id
        for id, each in module.names.items()
        if each == name and module.number(id, "Offset", 0) is not None
    )
    return next((size_of(module, id) for id in laid_out if _is_sized(module, id)), None)


def has_subgroup_operations(module: Module) -> bool:
    """Beyond the built-in variables, which GroupNonUniform alone allows."""
    capabilities = [each.args[0] for each in module.in_preamble("OpCapability")]
    return any(name.startswith("GroupNonUniform") and name[15:] for name in capabilities)


def _is_sized(module: Module, type: str) -> bool:
    found = module[type]
    if found.op in ARRAYS:
        is_fixed = found.op == "OpTypeArray" and module[found.args[1]].op == "OpConstant"
        return is_fixed and _is_sized(module, found.args[0])
    return found.op != "OpTypeStruct" or all(_is_sized(module, each) for each in found.args)
