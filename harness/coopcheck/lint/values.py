"""What the linter knows about a value: all of it, its lowest bits, or nothing.

An int is known exactly, and None is not known at all. Between them is LowBits: of `16 * i + 4`
with an unknown `i`, the lowest four bits are still known, and that is enough to decide alignment.
Where two paths meet, `join` keeps only what holds on both. It can only lose knowledge, which is
why the walk of a loop comes to an end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

from coopcheck.lint.layouts import KnownLayout, KnownView
from coopcheck.spirv import integers

MAX_ALTERNATIVES = 8


@dataclass(frozen=True, slots=True)
class LowBits:
    """An integer of which only the lowest `count` bits are known."""

    value: int
    count: int


@dataclass(frozen=True, slots=True)
class KnownPointer:
    root: str  # a variable, or a pointer that came from elsewhere
    indices: tuple["Value", ...] = ()


class Choice(NamedTuple):
    """One way out of a branch whose condition is not known."""

    branch: object
    target: str
    in_loop: bool  # so it may rule out some iterations only


# A tuple is a composite. A frozenset holds what a layout or a view may be, path by path.
Value = (
    int
    | LowBits
    | KnownPointer
    | tuple[Any, ...]
    | frozenset[KnownLayout]
    | frozenset[KnownView]
    | None
)


def exact(value: Value) -> int | None:
    return value if isinstance(value, int) else None


def low_bits(value: Value) -> LowBits:
    if isinstance(value, int):
        return LowBits(value, 64)
    return value if isinstance(value, LowBits) else LowBits(0, 0)


def _partly(value: int, count: int, bits: int = 64) -> int | LowBits | None:
    if count >= bits:
        return value % (1 << bits)
    return LowBits(value % (1 << count), count) if count > 0 else None


def _zeros(number: int, most: int) -> int:
    """How many of its lowest bits are 0."""
    return min(most, (number & -number).bit_length() - 1) if number else most


def compute(name: str, operands: Sequence[Value], operand_bits: int, bits: int) -> Value:
    known = [each for each in operands if isinstance(each, int)]
    if len(known) == len(operands):
        return integers.compute(name, known, operand_bits, bits)
    a, b, right = low_bits(operands[0]), low_bits(operands[-1]), exact(operands[-1])
    both = min(a.count, b.count)
    if right and right & (right - 1) == 0 and name in ("UDiv", "UMod"):
        # The divisor is a power of two, so this is a mask or a shift.
        if name == "UMod":
            return compute("BitwiseAnd", (operands[0], right - 1), operand_bits, bits)
        shift = right.bit_length() - 1
        return compute("ShiftRightLogical", (operands[0], shift), operand_bits, bits)
    match name:
        case "IAdd":
            return _partly(a.value + b.value, both, bits)
        case "ISub":
            return _partly(a.value - b.value, both, bits)
        case "IMul":
            count = min(a.count + _zeros(b.value, b.count), b.count + _zeros(a.value, a.count))
            return _partly(a.value * b.value, count, bits)
        case "ShiftLeftLogical" if right is not None and right < bits:
            return _partly(a.value << right, a.count + right, bits)
        case "ShiftRightLogical" | "ShiftRightArithmetic" if right is not None and right < bits:
            return _partly(a.value >> right, a.count - right, bits)
        case "BitwiseAnd" | "LogicalAnd":
            may_be_set = (a.value | -1 << a.count) & (b.value | -1 << b.count)
            return _partly(a.value & b.value, _zeros(may_be_set >> both << both, bits), bits)
        case "BitwiseOr":
            return _partly(a.value | b.value, both, bits)
        case "LogicalOr" if 1 in known:
            return 1
        case "UConvert" | "SConvert":
            return _partly(a.value, a.count, bits)
        case "IEqual" | "INotEqual" if (a.value - b.value) % (1 << both):
            return int(name == "INotEqual")
    return None


def join(first: Value, second: Value) -> Value:
    """What is known about a value that may be either of these."""
    if first is second or first == second:
        return first
    if isinstance(first, int | LowBits) and isinstance(second, int | LowBits):
        a, b = low_bits(first), low_bits(second)
        return _partly(a.value, _zeros(a.value - b.value, min(a.count, b.count)))
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        return tuple(map(join, first, second))
    if isinstance(first, frozenset) and isinstance(second, frozenset):
        return _alternatives([*first, *second])
    return None


def _alternatives(objects: list[Any]) -> Value:
    """Merges the layouts that the same setters made, so that a loop's slices do not pile up."""
    by_origin: dict[object, Any] = {}
    for each in objects:
        axes = {name: value for name, value in vars(each).items() if type(value) is tuple}
        origin = (*axes, *(value for value in vars(each).values() if type(value) is not tuple))
        if other := by_origin.get(origin):
            merged = {name: _common(value, getattr(other, name)) for name, value in axes.items()}
            each = replace(each, **merged)
        by_origin[origin] = each
    return frozenset(by_origin.values()) if len(by_origin) <= MAX_ALTERNATIVES else None


def _common(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def part(whole: Value, indices: Sequence[Value]) -> Value:
    for index in indices:
        if not isinstance(whole, tuple) or not whole:
            return None
        if not isinstance(index, int):
            whole = reduce(join, whole)
        else:
            whole = whole[index] if index < len(whole) else None
    return whole


def with_part(whole: Value, indices: Sequence[Value], lengths: Sequence[int], new: Value) -> Value:
    """`lengths` has the length of the composite at each level, or 0 if it is not followed."""
    if not indices:
        return new
    index, old = indices[0], whole if isinstance(whole, tuple) else (None,) * lengths[0]
    parts = list(old)
    for at in [index] if isinstance(index, int) else range(len(old)):
        if at < len(old):
            changed = with_part(old[at], indices[1:], lengths[1:], new)
            parts[at] = changed if isinstance(index, int) else join(old[at], changed)
    return tuple(parts) or None


@dataclass(slots=True)
class KnownState:
    memory: dict[str, Value]  # variables and phis
    choices: frozenset[Choice] = frozenset()  # that lead here

    def joined(self, other: "KnownState | None") -> "KnownState":
        if other is None:
            return self
        memory: dict[str, Value] = {
            id: both
            for id, value in self.memory.items()
            if (both := join(value, other.memory.get(id))) is not None
        }
        return KnownState(memory, self.choices & other.choices)
