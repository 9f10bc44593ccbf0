"""Integer and boolean instructions, and whatever else is one operation for each component."""

from functools import reduce

from coopcheck.engines.interpreter.lowering.context import Context, Value, lowers
from coopcheck.engines.interpreter.lowering.emitter import BOOL, SIGNED, U32, U64
from coopcheck.spirv.module import Instruction

_ALIKE = """
    OpIAdd OpISub OpUDiv OpSDiv OpUMod OpBitwiseAnd OpBitwiseOr OpBitwiseXor OpNot OpSNegate
    OpShiftLeftLogical OpShiftRightLogical OpShiftRightArithmetic OpIEqual OpINotEqual OpULessThan
    OpULessThanEqual OpSLessThan OpSLessThanEqual OpUConvert OpSConvert OpBitCount OpBitReverse
    UMin UMax SMin SMax SAbs SSign FindILsb FindUMsb FindSMsb
    OpFAdd OpFSub OpFMul OpFDiv OpFNegate FAbs FSign FMin FMax Fma Floor Ceil Trunc Round RoundEven
    Exp Exp2 Log Log2 Pow Sqrt InverseSqrt Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh
    Acosh Atanh
"""
_OPERATIONS = {name: name.removeprefix("Op") for name in _ALIKE.split()} | {
    "OpLogicalAnd": "BitwiseAnd",
    "OpLogicalOr": "BitwiseOr",
    "OpLogicalNot": "Not",
    "OpLogicalEqual": "IEqual",
    "OpLogicalNotEqual": "INotEqual",
    "OpConvertPtrToU": "UConvert",
    "OpConvertUToPtr": "UConvert",
    "NMin": "FMin",
    "NMax": "FMax",
}
_MIRRORED = {
    f"Op{sign}GreaterThan{rest}": f"{sign}LessThan{rest}" for sign in "US" for rest in ("", "Equal")
}


@lowers(*_OPERATIONS, *_MIRRORED)
def _componentwise(context: Context, each: Instruction) -> Value | None:
    name = _OPERATIONS.get(each.op) or _MIRRORED[each.op]
    type, source = context.shapes.scalar(each.type), context.scalar_of(each.args[0])
    operands = map(context.operand, each.args[::-1] if each.op in _MIRRORED else each.args)
    rows = zip(*operands, strict=True)
    return [
        _folded(context, name, row) or context.op(name, type, *row, source=source) for row in rows
    ]


def _folded(context: Context, name: str, operands: tuple[int, ...]) -> int | None:
    """No unsigned number is below zero. A loop that waits for one then shows as endless."""
    if name == "ULessThanEqual" and context.out.known.get(operands[0]) == 0:
        return context.out.constant(BOOL, 1)
    if name == "ULessThan" and context.out.known.get(operands[1]) == 0:
        return context.out.constant(BOOL, 0)
    return None


@lowers("OpIMul")
def _multiply(context: Context, each: Instruction) -> Value | None:
    type, flags = context.shapes.scalar(each.type), SIGNED * context.shapes.is_signed(each.type)
    rows = zip(*map(context.registers, each.args), strict=True)
    return [context.op("IMul", type, *row, flags=flags) for row in rows]


@lowers("OpSRem", "OpSMod")
def _remainder(context: Context, each: Instruction) -> Value | None:
    type, how = (
        context.shapes.scalar(each.type),
        (each.op == "OpSMod", context.has_signed_remainders),
    )
    rows = zip(*map(context.registers, each.args), strict=True)
    return [context.op("SRem", type, *row, immediates=how) for row in rows]


@lowers("OpAny", "OpAll")
def _any_or_all(context: Context, each: Instruction) -> Value | None:
    name = "BitwiseOr" if each.op == "OpAny" else "BitwiseAnd"
    return [reduce(lambda a, b: context.op(name, BOOL, a, b), context.registers(each.args[0]))]


@lowers("UClamp", "SClamp")
def _clamp(context: Context, each: Instruction) -> Value | None:
    op, sign, type = context.op, each.op[0], context.shapes.scalar(each.type)
    made = []
    for x, low, high in zip(*map(context.registers, each.args), strict=True):
        clamped = op(f"{sign}Min", type, op(f"{sign}Max", type, x, low), high)
        is_inverted = op(f"{sign}LessThan", BOOL, high, low, source=type)
        made.append(op("Undefine", type, clamped, is_inverted))
    return made


@lowers("OpBitFieldUExtract", "OpBitFieldSExtract")
def _extract_field(context: Context, each: Instruction) -> Value | None:
    type, flags = context.shapes.scalar(each.type), SIGNED * ("SExtract" in each.op)
    field, bases = [context.one(id) for id in each.args[1:]], context.registers(each.args[0])
    return [context.op("ExtractField", type, base, *field, flags=flags) for base in bases]


@lowers("OpBitFieldInsert")
def _insert_field(context: Context, each: Instruction) -> Value | None:
    op, type = context.op, context.shapes.scalar(each.type)
    field = [context.one(id) for id in each.args[2:]]
    rest = op("Not", type, op("PlaceField", type, context.out.constant(type, -1), *field))
    return [
        op(
            "BitwiseOr",
            type,
            op("BitwiseAnd", type, old, rest),
            op("PlaceField", type, new, *field),
        )
        for old, new in zip(*map(context.registers, each.args[:2]), strict=True)
    ]


@lowers("OpIAddCarry", "OpISubBorrow", "OpUMulExtended", "OpSMulExtended")
def _with_upper_part(context: Context, each: Instruction) -> Value | None:
    op, type = context.op, context.scalar_of(each.args[0])
    lower, upper = [], []
    for a, b in zip(*map(context.registers, each.args), strict=True):
        lower.append(op("IMul" if "Mul" in each.op else each.op[2:6], type, a, b))
        if "Mul" in each.op:
            upper.append(op(f"{each.op[2]}MulUpper", type, a, b))
        else:
            upper.append(op("ULessThan", type, *((lower[-1], a) if "Add" in each.op else (a, b))))
    return lower + upper


@lowers(*(f"Op{signs}Dot{rest}" for signs in ("S", "U", "SU") for rest in ("", "AccSat")))
def _dot(context: Context, each: Instruction) -> Value | None:
    op, type, source = context.op, context.shapes.scalar(each.type), context.scalar_of(each.args[0])
    signs = each.op[2] == "S", each.op[2:4] == "SD"
    vectors = [context.registers(id) for id in each.args[:2]]
    is_packed, saturates = len(vectors[0]) == 1, "AccSat" in each.op
    wide = U64 if saturates else type
    if is_packed:
        total = op("PackedDot", wide, vectors[0][0], vectors[1][0], immediates=signs, source=U32)
    else:
        left, right = (
            [op("SConvert" if sign else "UConvert", wide, part, source=source) for part in vector]
            for vector, sign in zip(vectors, signs, strict=True)
        )
        products = [op("IMul", wide, a, b) for a, b in zip(left, right, strict=True)]
        total = reduce(lambda a, b: op("IAdd", wide, a, b), products)
    if not saturates:
        return [total]
    # Only the last addition saturates, and an overflow before it is undefined.
    narrow = op("UConvert", type, total, source=wide)
    again = op("SConvert" if signs[0] else "UConvert", wide, narrow, source=type)
    made = op("IAddSat", type, narrow, context.one(each.args[2]), flags=SIGNED * signs[0])
    return [op("Doubt", type, made, op("INotEqual", BOOL, total, again, source=wide))]
