"""Gives matrices and floats that nothing initialises a value that shows in the output."""

from harness.engines.twin.workshop import MAX_LENGTH, Workshop
from harness.spirv.module import Instruction
from harness.spirv.types import integer, scalar_name

_NANS = {"f16": "0x1.8p+16", "bf16": "0x1.8p+128", "f32": "0x1.8p+128", "f64": "0x1.8p+1024"}
_INTEGER = 91


def define(shop: Workshop, each: Instruction) -> None:
    """For an OpUndef, or a variable of the invocation's own."""
    declarations = shop.module.declarations
    if each.op == "OpUndef" and each.type in shop.matrices:
        each.op = "OpConstantComposite" if each in declarations else "OpCompositeConstruct"
        each.args = _parts(shop, each.type)
    is_unset = each.op == "OpVariable" and each.args in (["Function"], ["Private"])
    if is_unset and (value := _value(shop, shop.module[each.type].args[1])):
        each.args.append(value)
        if each in declarations:  # it has to follow its value
            declarations.remove(each)
            declarations.append(each)


def _value(shop: Workshop, type: str) -> str | None:
    if scalar_name(shop.module, type) in _NANS:
        return _scalar(shop, type)
    parts = _parts(shop, type)
    return shop.declare("OpConstantComposite", type, *parts) if parts else None


def _parts(shop: Workshop, type: str) -> list[str]:
    found = shop.module[type]
    if matrix := shop.matrices.get(type):
        # One value stands for all of a matrix's elements, until its type becomes an array.
        return [_scalar(shop, matrix.component)]
    if found.op not in ("OpTypeArray", "OpTypeVector"):
        return []
    count = found.args[1]
    length = int(count) if count.isdecimal() else integer(shop.module, count) or 0
    part = _value(shop, found.args[0]) if length <= MAX_LENGTH else None
    return [part] * length if part else []


def _scalar(shop: Workshop, type: str) -> str:
    poison = _NANS.get(scalar_name(shop.module, type), _INTEGER)
    return shop.declare("OpConstant", type, 0 if shop.settings.otherwise else poison)
