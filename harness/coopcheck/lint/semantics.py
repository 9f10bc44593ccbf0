"""What one instruction does to the values that the linter follows.

It follows integers, booleans, small composites of them, pointers, and tensor layouts and views.
The result of any other instruction is unknown. Of memory, only Function and Private variables are
followed, since other invocations may change all the rest.
"""

from collections.abc import Sequence
from typing import Any

from coopcheck.lint import values
from coopcheck.lint.layouts import KnownLayout, KnownView
from coopcheck.lint.values import KnownPointer, Value
from coopcheck.spirv import integers
from coopcheck.spirv.matrices import rank_of
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import ACCESS_CHAINS, bits_of, integer, pointee, steps, storage_class

MAX_PARTS = 64  # of a composite that is followed

_NUMBERS = ("OpTypeInt", "OpTypeBool", "OpTypeVector")


class Frame(dict[str, Value]):
    """The results of one call's instructions, on top of the module's constants."""

    def __init__(self, module: Module, declared: dict[str, Value]) -> None:
        self._module, self._declared = module, declared

    def __missing__(self, id: str) -> Value:
        return self._declared.get(id)

    def execute(self, each: Instruction, memory: dict[str, Value]) -> None:
        match each.op, each.args:
            case "OpLoad", [pointer, *_]:
                self[each.result] = self._load(self[pointer], memory)
            case "OpStore", [pointer, value, *_]:
                self._store(self[pointer], self[value], memory)
            case "OpCopyMemory", [target, source, *_]:
                self._store(self[target], self._load(self[source], memory), memory)
            case "OpVariable", [_, *initial]:
                self[each.result] = KnownPointer(each.result)
                memory[each.result] = self[initial[0]] if initial else None
            case "OpPhi", _:
                self[each.result] = memory.get(each.result)
            case op, [base, *indices] if op in ACCESS_CHAINS:
                start = (
                    found if isinstance(found := self[base], KnownPointer) else KnownPointer(base)
                )
                more = (self[index] for index in indices)
                self[each.result] = KnownPointer(start.root, (*start.indices, *more))
            case _:
                for id in each.args:  # it may write through any pointer that it is given
                    if isinstance(found := self[id], KnownPointer):
                        memory.pop(found.root, None)
                self[each.result] = self._result(each)

    def _load(self, pointer: Value, memory: dict[str, Value]) -> Value:
        if not isinstance(pointer, KnownPointer):
            return None
        return values.part(memory.get(pointer.root), pointer.indices)

    def _store(self, pointer: Value, value: Value, memory: dict[str, Value]) -> None:
        module = self._module
        if not isinstance(pointer, KnownPointer):
            return
        if storage_class(module, pointer.root) in ("Function", "Private"):
            whole, lengths = memory.get(pointer.root), []
            if pointer.indices:
                lengths = self._lengths(pointee(module, pointer.root), pointer.indices)
            memory[pointer.root] = values.with_part(whole, pointer.indices, lengths, value)

    def _lengths(self, type: str, indices: Sequence[Value]) -> list[int]:
        walked = steps(self._module, type, [values.exact(index) for index in indices])
        return [length_of(self._module, step.composite) for step in walked]

    def _result(self, each: Instruction) -> Value:
        module, name, args = self._module, each.op.removeprefix("Op"), each.args
        if name == "ExtInst":
            name, args = args[1], args[2:]
        operands: list[Any] = [self[id] for id in args]
        if name in integers.OPERATIONS and module[each.type].op.startswith(_NUMBERS):
            widths = bits_of(module, module[args[0]].type), bits_of(module, each.type)
            if module[each.type].op != "OpTypeVector":
                return values.compute(name, operands, *widths)
            lanes = range(length_of(module, module[each.type]))
            by_lane = ([values.part(whole, [lane]) for whole in operands] for lane in lanes)
            return tuple(values.compute(name, parts, *widths) for parts in by_lane)
        match name:
            case "CopyObject" | "CopyLogical":
                return self[args[0]]
            case "Bitcast" if self._keeps_lanes(each):
                return self[args[0]]
            case "Select" if isinstance(operands[0], int):
                return self[args[1 if operands[0] else 2]]
            case "Select":
                return values.join(*operands[1:])
            case "CompositeConstruct" if len(args) == length_of(module, module[each.type]):
                return tuple(operands)
            case "CompositeExtract":
                return values.part(operands[0], [int(index) for index in args[1:]])
            case "CompositeInsert":
                indices = [int(index) for index in args[2:]]
                lengths = self._lengths(each.type, indices)
                return values.with_part(operands[1], indices, lengths, operands[0])
            case "CreateTensorLayoutNV":
                return frozenset([KnownLayout.created(rank_of(module, each.type))])
            case "CreateTensorViewNV":
                return frozenset([KnownView((0,) * rank_of(module, each.type))])
        if name.startswith(("TensorLayout", "TensorView")):
            given = tuple(map(values.exact, operands[1:]))
            before = operands[0] or [self._anything(each)]
            return frozenset(one.after(each.op, given, each.place) for one in before)
        return None

    def _anything(self, setter: Instruction) -> KnownLayout | KnownView:
        return anything(setter.op.startswith("OpTensorView"), rank_of(self._module, setter.type))

    def _keeps_lanes(self, cast: Instruction) -> bool:
        types = (self._module[cast.type], self._module.type_of(cast.args[0]))
        lanes = {length_of(self._module, each) for each in types}
        return len(lanes) == 1 and all(each.op.startswith(_NUMBERS) for each in types)


def anything(is_view: bool, rank: int) -> KnownLayout | KnownView:
    """Stands for one whose origin was lost."""
    unknown = (None,) * rank
    if is_view:
        return KnownView(unknown, unknown, (None,) * 4)
    return KnownLayout(unknown, unknown, unknown, unknown, unknown, unknown)


def length_of(module: Module, type: Instruction) -> int:
    """0 for a scalar, and for a composite that is not followed."""
    length = 0
    if type.op == "OpTypeStruct":
        length = len(type.args)
    elif type.op == "OpTypeVector":
        length = int(type.args[1])
    elif type.op == "OpTypeArray":
        length = integer(module, type.args[1]) or 0
    return length if length <= MAX_PARTS else 0


def declared_values(module: Module) -> tuple[dict[str, Value], dict[str, Value]]:
    """The constants and global pointers, and what private variables hold at the start."""
    declared: dict[str, Value] = {}
    memory: dict[str, Value] = {}
    for each in module.declarations:
        if each.op == "OpVariable":
            declared[each.result] = KnownPointer(each.result)
            if each.args[0] == "Private" and each.args[1:]:
                memory[each.result] = declared.get(each.args[1])
        elif each.op == "OpConstantComposite" and length_of(module, module[each.type]):
            declared[each.result] = tuple(declared.get(id) for id in each.args)
        elif each.op.startswith("OpConstant"):
            declared[each.result] = integer(module, each.result)
    return declared, memory
