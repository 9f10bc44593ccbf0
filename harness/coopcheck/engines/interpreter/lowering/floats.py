"""Comparisons and conversions of floats, and what the specification defines by a formula."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from coopcheck.engines.interpreter.lowering import memory
from coopcheck.engines.interpreter.lowering.composites import reinterpreted
from coopcheck.engines.interpreter.lowering.context import Context, Value, lowers
from coopcheck.engines.interpreter.lowering.emitter import (
    BOOL,
    F16,
    F32,
    ROUNDINGS,
    SATURATED,
    SIGNED,
    U8,
    U16,
    U32,
    Registers,
)
from coopcheck.spirv.module import Instruction

LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
_RELATIONS = {
    "Equal": EQUAL,
    "NotEqual": LESS | GREATER,
    "LessThan": LESS,
    "GreaterThan": GREATER,
    "LessThanEqual": LESS | EQUAL,
    "GreaterThanEqual": GREATER | EQUAL,
}
_COMPARISONS = {f"OpFOrd{name}": bits for name, bits in _RELATIONS.items()}
_COMPARISONS |= {f"OpFUnord{name}": bits | UNORDERED for name, bits in _RELATIONS.items()}


@dataclass(frozen=True, slots=True)
class Real:
    """A register in a formula."""

    context: Context
    type: int
    register: int

    def apply(self, name: str, *others: "Real | float") -> "Real":
        made = self.context.op(name, self.type, self.register, *map(self._register, others))
        return Real(self.context, self.type, made)

    def like(self, value: "Real | float") -> "Real":
        return Real(self.context, self.type, self._register(value))

    def _register(self, value: "Real | float") -> int:
        if isinstance(value, Real):
            return value.register
        return self.context.out.constant(self.type, value)

    def __add__(self, other: "Real | float") -> "Real":
        return self.apply("FAdd", other)

    def __sub__(self, other: "Real | float") -> "Real":
        return self.apply("FSub", other)

    def __mul__(self, other: "Real | float") -> "Real":
        return self.apply("FMul", other)

    def __truediv__(self, other: "Real | float") -> "Real":
        return self.apply("FDiv", other)

    def __neg__(self) -> "Real":
        return self.apply("FNegate")

    def compare(self, relation: int, other: "Real | float") -> int:
        operands = self.register, self._register(other)
        return self.context.op(
            "FCompare", BOOL, *operands, immediates=(relation,), source=self.type
        )

    def unless(self, condition: int, other: "Real | float") -> "Real":
        made = self.context.op("Select", self.type, condition, self._register(other), self.register)
        return Real(self.context, self.type, made)

    def undefined_if(self, condition: int) -> "Real":
        made = self.context.op("Undefine", self.type, self.register, condition)
        return Real(self.context, self.type, made)

    def clamped(self, low: "Real | float", high: "Real | float") -> "Real":
        return self.apply("FMax", low).apply("FMin", high)


def reals(context: Context, id: str) -> list[Real]:
    type = context.scalar_of(id)
    return [Real(context, type, register) for register in context.operand(id)]


def _smooth_step(low: Real, high: Real, x: Real) -> Real:
    t = ((x - low) / (high - low)).clamped(0, 1)
    return (t * t * (t.like(3) - t * 2)).undefined_if(low.compare(GREATER | EQUAL, high))


def _clamp(x: Real, low: Real, high: Real) -> Real:
    made = x.clamped(low, high)
    return made.undefined_if(low.compare(GREATER, high))


_FORMULAS: dict[str, Callable[..., Real]] = {
    "OpFRem": lambda x, y: x - y * (x / y).apply("Trunc"),
    "OpFMod": lambda x, y: x - y * (x / y).apply("Floor"),
    "OpFmaKHR": lambda a, b, c: a.apply("Fma", b, c),
    "Fract": lambda x: x - x.apply("Floor"),
    "Radians": lambda x: x * (x.like(math.pi) / 180),
    "Degrees": lambda x: x * (x.like(180) / math.pi),
    "FMix": lambda x, y, a: x * (a.like(1) - a) + y * a,
    "Step": lambda edge, x: x.like(1).unless(x.compare(LESS, edge), 0),
    "SmoothStep": _smooth_step,
    "FClamp": _clamp,
    "NClamp": _clamp,
}


@lowers(*_FORMULAS)
def _formula(context: Context, each: Instruction) -> Value | None:
    rows = zip(*(reals(context, id) for id in each.args), strict=True)
    return [_FORMULAS[each.op](*row).register for row in rows]


@lowers(*_COMPARISONS)
def _compare(context: Context, each: Instruction) -> Value | None:
    rows = zip(*(reals(context, id) for id in each.args), strict=True)
    return [a.compare(_COMPARISONS[each.op], b) for a, b in rows]


@lowers("OpIsNan", "OpIsInf")
def _classify(context: Context, each: Instruction) -> Value | None:
    source, how = context.scalar_of(each.args[0]), (each.op == "OpIsInf",)
    flags = context.out.controls[source]
    return [
        context.op("Classify", BOOL, x, immediates=how, source=source, flags=flags)
        for x in context.registers(each.args[0])
    ]


def converted(
    context: Context, name: str, parts: Registers, source: int, type: int, flags: int = 0
) -> Registers:
    """With these flags in place of the shader's float controls."""
    controls = context.out.controls
    before, controls[type] = controls[type], flags
    made = [context.op(name, type, part, source=source) for part in parts]
    controls[type] = before
    return made


def conversion(context: Context, each: Instruction) -> Registers:
    module, type = context.module, context.shapes.scalar(each.type)
    name = (
        "FConvert" if each.op == "OpFConvert" else each.op[2:].replace("S", "I").replace("U", "I")
    )
    flags = context.out.controls[type] | SIGNED * ("S" in each.op)
    if mode := module.decoration(each.result, "FPRoundingMode"):
        flags = flags & ~sum(ROUNDINGS.values()) | ROUNDINGS[mode[0]]
    if module.decoration(each.result, "SaturatedToLargestFloat8NormalConversionEXT") is not None:
        flags |= SATURATED
    source = context.scalar_of(each.args[0])
    return converted(context, name, context.operand(each.args[0]), source, type, flags)


lowers("OpFConvert", "OpConvertSToF", "OpConvertUToF", "OpConvertFToS", "OpConvertFToU")(conversion)


@lowers("OpQuantizeToF16")
def _quantize(context: Context, each: Instruction) -> Value | None:
    halves = converted(context, "FConvert", context.registers(each.args[0]), F32, F16)
    return converted(context, "FConvert", halves, F16, F32)


def normalised(context: Context, parts: Registers, type: int, bits: int, sign: bool) -> Registers:
    """From UNORM or SNORM."""
    whole = converted(context, "ConvertIToF", parts, type, F32, SIGNED * sign)
    scaled = (Real(context, F32, each) / (2 ** (bits - sign) - 1) for each in whole)
    return [each.apply("FMax", -1).register for each in scaled]


def fixed(context: Context, parts: Registers, type: int, bits: int, sign: bool) -> Registers:
    """To UNORM or SNORM."""
    clamped = (Real(context, F32, part).clamped(-sign, 1) for part in parts)
    whole = [(each * (2 ** (bits - sign) - 1)).apply("Round").register for each in clamped]
    return converted(context, "ConvertFToI", whole, F32, type, SIGNED * sign)


_PACKED = ("Half2x16", "Snorm2x16", "Unorm2x16", "Snorm4x8", "Unorm4x8")


@lowers(*(f"{verb}{name}" for verb in ("Pack", "Unpack") for name in _PACKED))
def _pack(context: Context, each: Instruction) -> Value | None:
    given, sign = context.registers(each.args[0]), "Snorm" in each.op
    type, bits = (F16, 16) if "Half" in each.op else (U8, 8) if "x8" in each.op else (U16, 16)
    if each.op.startswith("Unpack"):
        parts = reinterpreted(context, given, U32, type)
        if type == F16:
            return converted(context, "FConvert", parts, F16, F32)
        return normalised(context, parts, type, bits, sign)
    if type == F16:
        return reinterpreted(context, converted(context, "FConvert", given, F32, F16), F16, U32)
    return reinterpreted(context, fixed(context, given, type, bits, sign), type, U32)


@lowers("Ldexp")
def _ldexp(context: Context, each: Instruction) -> Value | None:
    type, source = context.shapes.scalar(each.type), context.scalar_of(each.args[1])
    rows = zip(*map(context.operand, each.args), strict=True)
    return [context.op("Ldexp", type, *row, source=source) for row in rows]


@lowers("Modf", "ModfStruct", "Frexp", "FrexpStruct")
def _split(context: Context, each: Instruction) -> Value | None:
    given = reals(context, each.args[0])
    pointer = context.pointer(each.args[1]) if each.args[1:] else None
    if each.op.startswith("Modf"):
        second = [x.apply("Trunc").register for x in given]
        pairs = zip(given, second, strict=True)
        first = [(x - Real(context, x.type, whole)).register for x, whole in pairs]
    else:
        type = context.shapes.leaves(pointer.type if pointer else each.type)[-1]
        first = [x.apply("Frexp").register for x in given]
        second = [context.op("Frexp", type, x.register, source=x.type) for x in given]
    if not pointer:
        return first + second
    memory.store(context, pointer, second)
    return first
