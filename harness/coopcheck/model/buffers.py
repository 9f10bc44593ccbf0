"""Arrays placed in buffers, with poisoned padding around inputs and guard bands around outputs.

The bytes around an input are filled with poison, which reads as NaN, so a stray read spoils the
result. An output starts out filled with a sentinel value that no right result has. An element that
still holds it was never written, and a guard band that does not was overwritten.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from coopcheck.base.components import Array, Component

Padding = Literal["aligned", "odd", "none"]

POISON = 0xFF  # repeated, it is a NaN in every float type and in a block's scale
GUARD_UNIT = 256  # elements; keeps every array's start aligned for any load
GUARD_ROWS = 16


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def padded_pitch(length: int, padding: Padding) -> int:
    return {"aligned": round_up(length + 1, 16), "odd": (length + 1) | 1, "none": length}[padding]


class Arrangement(Protocol):
    """Where a matrix lies in a buffer of `size` elements."""

    @property
    def offset(self) -> int: ...

    @property
    def size(self) -> int: ...

    def view(self, buffer: bytes | bytearray, dtype: np.dtype[Any]) -> Array: ...

    def padding_mask(self) -> Array: ...


class Source(Protocol):
    def contents(self, padding: int = POISON) -> bytes: ...


@dataclass(frozen=True)
class Placement:
    """Where an array lies in a buffer of `size` elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    size: int

    @classmethod
    def guarded(
        cls, shape: tuple[int, ...], strides: tuple[int, ...], line: int, shift: int = 0
    ) -> "Placement":
        """Leaves room on both sides for an overrun of several lines of this length."""
        guard = round_up(max(1, GUARD_ROWS * line), GUARD_UNIT)
        extent = 1 + sum(max(0, n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        return cls(shape, strides, guard + shift, round_up(shift + extent, GUARD_UNIT) + 2 * guard)

    @classmethod
    def matrix(cls, rows: int, columns: int, padding: Padding) -> "Placement":
        pitch = padded_pitch(columns, padding)
        return cls.guarded((rows, columns), (pitch, 1), pitch)

    @property
    def pitch(self) -> int:
        return self.strides[0]

    def view(self, buffer: bytes | bytearray, dtype: np.dtype[Any]) -> Array:
        strides = tuple(stride * dtype.itemsize for stride in self.strides)
        return np.ndarray(self.shape, dtype, buffer, self.offset * dtype.itemsize, strides)

    def padding_mask(self) -> Array:
        mask = bytearray([True]) * self.size
        self.view(mask, np.dtype(bool))[...] = False
        return np.frombuffer(mask, bool)


@dataclass(frozen=True)
class Scatter:
    """A matrix whose elements each have their own position in a buffer, or -1 for none."""

    positions: Array
    offset: int
    size: int

    def view(self, buffer: bytes | bytearray, dtype: np.dtype[Any]) -> Array:
        gathered: Array = np.frombuffer(buffer, dtype)[self.positions]
        return gathered

    def padding_mask(self) -> Array:
        mask = np.ones(self.size, bool)
        mask[self.positions[self.positions >= 0]] = False
        return mask


@dataclass(frozen=True)
class Input:
    values: Array
    placement: Placement

    @classmethod
    def packed(cls, words: Array) -> "Input":
        return cls(words.ravel(), Placement((words.size,), (1,), 0, words.size))

    def contents(self, padding: int = POISON) -> bytes:
        buffer = bytearray([padding]) * (self.placement.size * self.values.itemsize)
        self.placement.view(buffer, self.values.dtype)[...] = self.values
        return bytes(buffer)


@dataclass(frozen=True)
class Given:
    """Bytes that have no padding."""

    data: bytes

    def contents(self, padding: int = POISON) -> bytes:
        return self.data


@dataclass(frozen=True)
class Output:
    """A matrix that the shaders must write, with numpy's values for it.

    With a third axis, each element is a record of several values, and `spell` puts it in words.
    """

    component: Component
    placement: Arrangement
    expected: Array
    tolerance: Array | None = None  # per element; None demands equal bits
    ignored: Array | None = None  # a mask of the elements that have no right value
    spell: Callable[[Array], str] | None = None
    initial: bytes | None = None  # the whole buffer, if it is not all sentinels
    slack: Array | float | None = None  # in place of equal bits, for a matrix unit
    # The rest is for a whole shader, which may have several outputs.
    name: str = ""
    buffer: int | None = None  # its place among the plan's inputs; by default it follows them
    source: str = "numpy"  # of the expected values; empty if there are none
    accepts_nan: bool = False  # where one is expected
    is_guess: bool = False  # nobody stated the tolerance, so rounding may go beyond it
    reference_eps: float = 0  # of the type in which the user computed the expected values
    unjudged: int = 0  # how many of the ignored elements hold a result all the same
    flushable: Array | None = None  # a mask of the elements that are made from a subnormal input
    is_typed: bool = True  # or else only the shader's stores tell what it holds

    @classmethod
    def unreferenced(cls, component: Component, placement: Placement, **rest: Any) -> "Output":
        nothing = np.broadcast_to(np.float64(0), placement.shape)
        everything = np.broadcast_to(True, placement.shape)
        return cls(component, placement, nothing, ignored=everything, source="", **rest)

    @property
    def has_reference(self) -> bool:
        """Its expected values are the case's own, and not merely the interpreter's."""
        return self.source not in ("", "interpreter")

    @property
    def size(self) -> int:
        return self.placement.size * self.component.dtype.itemsize

    @property
    def elements(self) -> int:
        rows, columns = self.expected.shape[:2]
        return int(rows * columns - (0 if self.ignored is None else self.ignored.sum()))

    def contents(self) -> bytes:
        if self.initial:
            return self.initial
        return np.full(self.placement.size, self.component.sentinel, self.component.bits).tobytes()

    def read(self, buffer: bytes) -> Array:
        return self.placement.view(buffer, self.component.dtype)
