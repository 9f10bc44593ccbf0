"""Arithmetic over named sizes, as case files write it: "ceil(n / 16)", "m * k + 4"."""

import ast
import difflib
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from coopcheck.base.errors import ParameterError

MAX_LENGTH = 200
MAX_SHIFT = 64

Number = int | float


class ExpressionError(Exception):
    pass


def _shift(left: int, right: int) -> int:
    if right > MAX_SHIFT:
        raise OverflowError(f"a shift by more than {MAX_SHIFT}")
    return left << right


def _divide(left: Any, right: Any) -> Any:
    """Exact, so that ceil(n / 16) never suffers from rounding."""
    is_float = isinstance(left, float) or isinstance(right, float)
    return left / right if is_float else Fraction(left, right)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: _shift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ceil": math.ceil,
    "floor": math.floor,
    "float": float,
    "min": min,
    "max": max,
}


def evaluate(text: str | Number, names: Mapping[str, Number]) -> Number:
    """Names are in lower case, and may be written in any. Nothing in the text is executed."""
    if not isinstance(text, str):
        return text
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"an expression may have at most {MAX_LENGTH} characters")
    try:
        value = _value(ast.parse(text.strip().lower(), mode="eval").body, names)
    except SyntaxError as error:
        raise ExpressionError(f"{text!r} is not an expression: {error.msg}") from error
    except ZeroDivisionError as error:
        raise ExpressionError(f"{text!r} divides by zero") from error
    except (ExpressionError, ArithmeticError, TypeError, ValueError) as error:
        raise ExpressionError(f"{text!r}: {error}") from error
    if isinstance(value, Fraction) and value.denominator != 1:
        raise ExpressionError(f"{text!r} is {value}; use ceil(), floor(), // or float()")
    return value if isinstance(value, float) else int(value)


def _value(node: ast.expr, names: Mapping[str, Number]) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.Name(id=name) if name in names:
            return names[name]
        case ast.Name(id=name):
            close = difflib.get_close_matches(name, names, 1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(names)}"
            raise ExpressionError(f"unknown name {name}; {hint}")
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_value(left, names), _value(right, names))
        case ast.UnaryOp(operation, operand) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_value(operand, names))
        case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_value(argument, names) for argument in arguments))
    raise ExpressionError(f"only + - * / // % << >> & | and {', '.join(_FUNCTIONS)} are allowed")


def evaluated(key: str, name: str, text: str | Number, names: Mapping[str, Number]) -> Number:
    """Evaluates the value of a key of a case file. `name` is its entry, if the key is a table."""
    try:
        return evaluate(text, names)
    except ExpressionError as error:
        raise ParameterError(key, f"{name}: {error}".removeprefix(": ")) from error
