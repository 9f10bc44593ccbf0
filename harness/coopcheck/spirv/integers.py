"""SPIR-V's integer and boolean instructions. Values are unsigned, and a boolean has one bit."""

import operator
from collections.abc import Callable, Sequence


def signed(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _clamp(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)


_ORDER = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_ALIKE: dict[str, Callable[..., int]] = {
    **_ORDER,
    "Convert": int,
    "Mod": operator.mod,
    "Min": min,
    "Max": max,
    "Clamp": _clamp,
}
_UNSIGNED: dict[str, Callable[..., int]] = {
    **{f"U{name}": function for name, function in _ALIKE.items()},
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "UDiv": operator.floordiv,
    "ShiftLeftLogical": operator.lshift,
    "ShiftRightLogical": operator.rshift,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "Not": operator.invert,
    "IEqual": operator.eq,
    "INotEqual": operator.ne,
    "LogicalAnd": operator.and_,
    "LogicalOr": operator.or_,
    "LogicalNot": operator.not_,
    "LogicalEqual": operator.eq,
    "LogicalNotEqual": operator.ne,
}
_SIGNED: dict[str, Callable[..., int]] = {
    "SNegate": operator.neg,
    "SAbs": abs,
    "SDiv": _quotient,
    "SRem": lambda left, right: left - right * _quotient(left, right),
    "ShiftRightArithmetic": operator.rshift,
}
_SIGNED |= {f"S{name}": function for name, function in _ALIKE.items()}
OPERATIONS = frozenset(_UNSIGNED | _SIGNED)  # without "Op"; some are of GLSL.std.450


def compute(name: str, operands: Sequence[int], operand_bits: int, bits: int) -> int | None:
    """Returns None if the result is undefined."""
    if name.startswith("Shift") and operands[1] >= bits:
        return None
    try:
        if name in _SIGNED:
            return _SIGNED[name](*(signed(each, operand_bits) for each in operands)) % (1 << bits)
        return _UNSIGNED[name](*operands) % (1 << bits)
    except (ZeroDivisionError, ValueError):
        return None
