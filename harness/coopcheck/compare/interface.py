"""What a comparison needs to know about a shader: its bindings, parameters and precision."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.specialize import constants_by_id
from coopcheck.spirv.types import ARRAYS, chain, integer, pointee, scalar_name, size_of, steps

MAX_PUSH_MEMBERS = 1024
STRUCTURE = "structure"  # in place of a scalar: several types, as in a quantized block

_STORES = ("OpStore", "OpCooperativeMatrixStore", "OpCopyMemory")
_NO_ACCESS = ("OpAccessChain", "OpInBoundsAccessChain", "OpArrayLength", "OpCopyObject")
_BUFFERS = ("StorageBuffer", "Uniform")


class Parameter(NamedTuple):
    """One scalar of the push constants, or one specialization constant."""

    name: str  # empty if the shader has no names
    place: int  # its offset in bytes, or its id
    scalar: str


@dataclass
class BindingUse:
    name: str = ""
    is_read: bool = False
    is_written: bool = False
    scalars: set[str] = field(default_factory=set)  # the types that it is declared to hold
    stored_scalars: set[str] = field(default_factory=set)  # one for each variable stored to


@dataclass(frozen=True)
class ShaderInterface:
    bindings: dict[tuple[int, int], BindingUse] = field(default_factory=dict)  # of buffers
    push: tuple[Parameter, ...] = ()
    constants: dict[int, Parameter] = field(default_factory=dict)
    has_narrow_types: bool = True  # it may round to fewer than 32 bits


def interface_of(module: Module) -> ShaderInterface:
    variables = [each for each in module.declarations if each.op == "OpVariable"]
    push = [
        member
        for each in variables
        if each.args[0] == "PushConstant"
        for member in _members(module, pointee(module, each.result), "", 0)
    ]
    constants = {
        id: Parameter(module.names.get(each.result, ""), id, scalar_name(module, each.type))
        for id, each in constants_by_id(module).items()
    }
    buffers = {each.result for each in variables if each.args[0] in _BUFFERS}
    return ShaderInterface(
        _bindings(module, buffers), tuple(push), constants, _has_narrow_types(module)
    )


def _instructions(module: Module) -> Iterator[Instruction]:
    return (each for function in module.functions.values() for each in function.body)


def _bindings(module: Module, buffers: set[str]) -> dict[tuple[int, int], BindingUse]:
    """Several variables may share a binding, each with a type of its own."""
    accesses = set()
    for each in _instructions(module):
        if each.op in _NO_ACCESS:
            continue
        for place, operand in enumerate(each.args):
            if operand in module.definitions and (root := chain(module, operand)[0]) in buffers:
                is_store = each.op.startswith(_STORES) and place == 0
                is_load = "Load" in each.op
                # An atomic, or a pointer that is passed on, may do both.
                accesses.add((root, not is_store, not is_load))
    found: dict[tuple[int, int], BindingUse] = {}
    for variable, reads, writes in sorted(accesses):
        key = (module.number(variable, name) or 0 for name in ("DescriptorSet", "Binding"))
        use = found.setdefault((next(key), next(key)), BindingUse(_name_of(module, variable)))
        scalars = _scalars(module, pointee(module, variable))
        use.is_read |= reads
        use.is_written |= writes
        use.scalars |= scalars
        if writes:
            use.stored_scalars |= scalars if len(scalars) == 1 else {STRUCTURE}
    return found


def _name_of(module: Module, variable: str) -> str:
    return module.names.get(variable) or module.member_names.get((pointee(module, variable), 0), "")


def _scalars(module: Module, type: str) -> set[str]:
    found = module[type]
    if found.op in (*ARRAYS, "OpTypeVector", "OpTypeMatrix"):
        return _scalars(module, found.args[0])
    if found.op == "OpTypeStruct":
        return {scalar for member in found.args for scalar in _scalars(module, member)}
    return {scalar_name(module, type)}


def _members(module: Module, type: str, name: str, offset: int) -> Iterator[Parameter]:
    found = module[type]
    if found.op == "OpTypeStruct":
        for index, member in enumerate(found.args):
            own = module.member_names.get((type, index), "")
            start = offset + next(steps(module, type, [index])).offset
            yield from _members(module, member, f"{name}.{own}" if name and own else own, start)
    elif found.op in ("OpTypeArray", "OpTypeVector", "OpTypeMatrix"):
        is_array = found.op == "OpTypeArray"
        length = (integer(module, found.args[1]) or 0) if is_array else int(found.args[1])
        stride = module.number(type, "ArrayStride") or size_of(module, found.args[0])
        for index in range(min(length, MAX_PUSH_MEMBERS)):
            if (start := offset + index * stride) >= 4 * MAX_PUSH_MEMBERS:
                break
            yield from _members(module, found.args[0], name and f"{name}[{index}]", start)
    elif found.op != "OpTypePointer":  # Addresses differ from run to run.
        yield Parameter(name, offset, scalar_name(module, type))


def _has_narrow_types(module: Module) -> bool:
    types = (each for each in module.declarations if each.op in ("OpTypeFloat", "OpTypeInt"))
    notes = (note for notes in module.annotations.values() for note in notes)
    return (
        any(int(each.args[0]) < 32 for each in types)
        or any("RelaxedPrecision" in note.args for note in notes)
        or any(
            each.op == "OpQuantizeToF16" or (each.op == "OpExtInst" and "Pack" in each.args[1])
            for each in _instructions(module)
        )
    )
