"""Gives specialization constants their values, and folds what follows from them.

A driver does this when it creates a pipeline (SPIR-V specification, section 2.12). Afterwards the
sizes of arrays, matrices and workgroups are plain constants, which is what the linter and the
interpreter need. The module is changed in place.
"""

import difflib
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from coopcheck.base.errors import SourceError
from coopcheck.spirv import integers
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import bits_of, integer, scalar_name

Value = bool | int | float
Length = Callable[[str], int | None]  # of a matrix type


def constants_by_id(module: Module) -> dict[int, Instruction]:
    numbered = ((module.number(each.result, "SpecId"), each) for each in module.declarations)
    return {number: each for number, each in numbered if number is not None}


def resolve(module: Module, given: Iterable[tuple[str, Value]]) -> dict[int, Value]:
    """Keys the values by id instead of by name, and checks each against its constant's type."""
    values = {}
    declared = [
        (number, each)
        for each in module.declarations
        if (number := module.number(each.result, "SpecId")) is not None
    ]
    by_key = {str(number): (number, each) for number, each in declared}
    by_key |= {module.names[c.result]: (n, c) for n, c in declared if c.result in module.names}
    for key, value in given:
        if key in by_key:
            number, constant = by_key[key]
            values[number] = _converted(module, constant, key, value)
        elif not key.isdecimal():  # Vulkan ignores an id that the shader does not use
            close = difflib.get_close_matches(key, by_key, 1)
            hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(by_key) or 'none'}"
            raise SourceError(f"{module.file}: no specialization constant {key}; {hint}")
    return values


def _converted(module: Module, constant: Instruction, key: str, value: Value) -> Value:
    name, bits = scalar_name(module, constant.type), bits_of(module, constant.type)
    if module[constant.type].op == "OpTypeFloat":
        if abs(value) <= float(np.finfo(f"f{max(2, bits // 8)}").max):
            return float(value)
    else:
        low = -(2 ** (bits - 1)) if name.startswith("s") else 0
        if not isinstance(value, float) and low <= value < low + 2**bits:
            return int(value)
    raise SourceError(f"{module.file}: specialization constant {key} is {name}, not {value}")


def specialize(
    module: Module, values: Mapping[int, Value], length: Length = lambda type: None
) -> None:
    """What cannot be folded, such as float conversions, stays an operation on constants."""
    for each in module.declarations:
        if each.op in ("OpSpecConstant", "OpSpecConstantTrue", "OpSpecConstantFalse"):
            each.op = each.op.replace("Spec", "")
            if (number := module.number(each.result, "SpecId")) is not None and number in values:
                _become(module, each, values[number])
            annotations = module.annotations[each.result]
            annotations[:] = [other for other in annotations if other.args[1] != "SpecId"]
        elif each.op == "OpSpecConstantComposite":
            if not any(module[part].op.startswith("OpSpec") for part in each.args):
                each.op = "OpConstantComposite"
        elif each.op == "OpSpecConstantOp":
            _fold(module, each, length)


def _fold(module: Module, each: Instruction, length: Length) -> None:
    name, *operands = each.args
    same_as, value = None, None
    if name == "CooperativeMatrixLengthKHR":
        value = length(operands[0])
    elif name == "Select" and (condition := integer(module, operands[0])) is not None:
        same_as = module[operands[1 if condition else 2]]
    elif name == "CompositeExtract" and len(operands) == 2:
        if (whole := module[operands[0]]).op == "OpConstantComposite":
            same_as = module[whole.args[min(int(operands[1]), len(whole.args) - 1)]]
    elif name in integers.OPERATIONS:
        known = [number for id in operands if (number := integer(module, id)) is not None]
        if len(known) == len(operands):
            widths = bits_of(module, module[operands[0]].type), bits_of(module, each.type)
            value = integers.compute(name, known, *widths)
    if same_as:
        each.op, each.args = same_as.op, list(same_as.args)
    elif value is not None:
        _become(module, each, value)


def _become(module: Module, each: Instruction, value: Value) -> None:
    name, bits = scalar_name(module, each.type), bits_of(module, each.type)
    if name == "bool":
        each.op, each.args = f"OpConstant{bool(value)}", []
        return
    if name.startswith("s"):
        value = integers.signed(int(value) % (1 << bits), bits)
    elif name in ("f16", "f32"):
        value = float(np.array(value, f"f{bits // 8}"))  # the assembler would round towards zero
    each.op, each.args = "OpConstant", [value.hex() if isinstance(value, float) else str(value)]


def workgroup_size(module: Module, function: str) -> tuple[int, ...]:
    """The module must already be specialized."""
    for each in module.declarations:
        if module.decoration(each.result, "BuiltIn") == ["WorkgroupSize"] and each.args[1:]:
            return tuple(integer(module, part) or 1 for part in each.args)
    for each in module.preamble:
        if each.args[:2] == [function, "LocalSize"]:
            return tuple(map(int, each.args[2:]))
        if each.args[:2] == [function, "LocalSizeId"]:
            return tuple(integer(module, id) or 1 for id in each.args[2:])
    return 1, 1, 1
