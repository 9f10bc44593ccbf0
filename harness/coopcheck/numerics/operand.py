"""Where each element of a batch of real or complex matrices lies in its buffer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from coopcheck.base.components import Array, Component
from coopcheck.model.buffers import POISON, Arrangement, Placement

IndexFunction = Callable[[Array, Array], Array]  # from rows and columns to a count of steps
Block = tuple[Array, Array, Array]  # some batches, rows and columns


@dataclass(frozen=True, kw_only=True)
class Operand:
    """Values are arrays of (batch, row, column, part). Distances count units of `unit` bytes."""

    name: str
    component: Component
    rows: int
    columns: int
    batches: int = 1
    parts: int = 1  # 2 for complex numbers
    by_columns: bool = False
    unit: int
    size: int  # of the buffer
    offset: int
    pitch: int
    step: int = 1  # to the next element of a line
    batch_stride: int = 0
    plane: int = 0  # from a real part to its imaginary one
    index: IndexFunction | None = None  # in place of the order and the pitch

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.batches, self.rows, self.columns, self.parts

    @property
    def strides(self) -> tuple[int, int, int, int]:
        down, across = (self.step, self.pitch) if self.by_columns else (self.pitch, self.step)
        return self.batch_stride, down, across, self.plane

    @property
    def lines(self) -> int:
        return self.columns if self.by_columns else self.rows

    @property
    def line_length(self) -> int:
        return self.rows if self.by_columns else self.columns

    @property
    def order(self) -> str:
        return "column-major" if self.by_columns else "row-major"

    @property
    def is_bytewise(self) -> bool:
        return self.unit != self.component.dtype.itemsize

    @property
    def everything(self) -> Block:
        return np.arange(self.batches), np.arange(self.rows), np.arange(self.columns)

    @property
    def extent(self) -> int:
        """The distance from the start of the first element to the end of the last."""
        width = self.component.dtype.itemsize // self.unit
        if self.index:
            return int(self.positions(self.everything).max()) - self.offset + width
        return width + sum((n - 1) * s for n, s in zip(self.shape, self.strides, strict=True))

    @property
    def may_overlap(self) -> bool:
        reach = 1
        for stride, count in sorted(zip(self.strides, self.shape, strict=True)):
            if count > 1 and stride < reach:
                return True
            reach += (count - 1) * stride
        return self.index is not None

    @cached_property
    def overlaps(self) -> bool:
        if not self.may_overlap:
            return False
        positions = self.positions(self.everything)
        return np.unique(positions).size < positions.size

    def positions(self, block: Block) -> Array:
        batch, row, column, part = np.ix_(*block, np.arange(self.parts))
        _, down, across, _ = self.strides
        within = self.step * self.index(row, column) if self.index else row * down + column * across
        positions: Array = self.offset + batch * self.batch_stride + part * self.plane + within
        return positions

    def memory(self, buffer: bytes | bytearray, dtype: np.dtype[Any] | None = None) -> Array:
        """The element that starts at each position."""
        dtype = dtype or self.component.dtype
        unit = self.unit if self.is_bytewise else dtype.itemsize
        count = (len(buffer) - dtype.itemsize) // unit + 1
        return np.ndarray((count,), dtype, buffer, strides=(unit,))

    def read(self, buffer: bytes | bytearray, dtype: np.dtype[Any] | None = None) -> Array:
        memory = self.memory(buffer, dtype)
        if self.index:
            return np.asarray(memory[self.positions(self.everything)])
        return self._strided(memory)

    def write(self, buffer: bytearray, values: Array) -> None:
        """Where elements share a place, the last one stays."""
        memory = self.memory(buffer, values.dtype)
        if self.may_overlap:
            memory[self.positions(self.everything).ravel()] = values.ravel()
        else:
            self._strided(memory)[...] = values

    def settled(self, values: Array) -> Array:
        """What the matrix holds once these values are written: not all of them, if it overlaps."""
        return self.read(Laid(self, values).contents()) if self.may_overlap else values

    def one(self) -> "Operand":
        return replace(self, batches=1)

    def as_matrix(self) -> Arrangement:
        """Views the batches as one matrix, in which they lie one below the other."""
        if self.batches * self.parts == 1 and not (self.by_columns or self.index) and self.pitch:
            return Placement((self.rows, self.columns), (self.pitch, 1), self.offset, self.size)
        return _Stacked(self)

    def stack(self, values: Array) -> Array:
        return values.reshape(-1, self.columns, *[2] * (self.parts - 1))

    def _strided(self, memory: Array) -> Array:
        strides = [stride * memory.strides[0] for stride in self.strides]
        return np.lib.stride_tricks.as_strided(
            memory[self.offset :].view(f"u{memory.itemsize}"), self.shape, strides
        ).view(memory.dtype)


@dataclass(frozen=True)
class Laid:
    """An input: values in their places, with padding everywhere else."""

    operand: Operand
    values: Array

    def contents(self, padding: int = POISON) -> bytes:
        buffer = bytearray([padding]) * (self.operand.size * self.operand.unit)
        self.operand.write(buffer, self.values)
        return bytes(buffer)


@dataclass(frozen=True)
class _Stacked:
    operand: Operand

    @property
    def offset(self) -> int:
        return self.operand.offset

    @property
    def size(self) -> int:
        return self.operand.size

    def view(self, buffer: bytes | bytearray, dtype: np.dtype[Any]) -> Array:
        return self.operand.stack(self.operand.read(buffer, dtype))

    def padding_mask(self) -> Array:
        mask = bytearray([True]) * self.size
        self.operand.write(mask, np.zeros(self.operand.shape, bool))
        return np.frombuffer(mask, bool)
