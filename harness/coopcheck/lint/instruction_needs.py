"""Finds the features that an instruction needs for its types and storage, beyond its capability."""

from collections.abc import Iterator

from coopcheck.spirv.module import Instruction, Module, Place
from coopcheck.spirv.types import bits_of, integer, scalar_name, storage_class

_FLOAT_CONTROLS = (
    *("SignedZeroInfNanPreserve", "DenormPreserve", "DenormFlushToZero"),
    *("RoundingModeRTE", "RoundingModeRTZ"),
)
_STORAGES = {"Workgroup": "Shared", "Image": "Image"}
_FLOAT_ATOMICS = {"FAdd": "AtomicAdd", "FMin": "AtomicMinMax", "FMax": "AtomicMinMax"}
_SUBGROUP = 3


def instruction_needs(module: Module, entry: str) -> Iterator[tuple[Place, str]]:
    """Yields the place of each such instruction, with the feature or property that it needs."""
    for each in module.in_preamble("OpExecutionMode"):
        if each.args[0] == entry and each.args[1] in _FLOAT_CONTROLS:
            yield Place(module.file), f"shader{each.args[1]}Float{each.args[2]}"
    for each in (e for function in module.functions.values() for e in function.body):
        if need := _need_of(module, each):
            yield each.place, need


def _need_of(module: Module, each: Instruction) -> str | None:
    if each.op.startswith("OpAtomic"):
        return _of_atomic(module, each)
    if each.op == "OpFmaKHR":
        return f"shaderFmaFloat{bits_of(module, each.type)}"
    if each.op == "OpReadClockKHR":
        is_subgroups = integer(module, each.args[0]) == _SUBGROUP
        return "shaderSubgroupClock" if is_subgroups else "shaderDeviceClock"
    if each.op == "OpGroupNonUniformRotateKHR" and len(each.args) > 3:
        return "shaderSubgroupRotateClustered"
    return None


def _of_atomic(module: Module, each: Instruction) -> str | None:
    type = scalar_name(module, each.type or module[each.args[-1]].type)
    storage = _STORAGES.get(storage_class(module, each.args[0]), "Buffer")
    if type == "vector":
        return "shaderFloat16VectorAtomics"
    if type.startswith("f"):
        operation = _FLOAT_ATOMICS.get(each.op.removeprefix("OpAtomic")[:4], "Atomics")
        return f"shader{storage}Float{type[1:]}{operation}"
    return f"shader{storage}Int64Atomics" if type.endswith("64") else None
