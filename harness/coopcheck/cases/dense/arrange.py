"""Works out where an operand of a `gemm` case lies in its buffer.

The case's keys give the order, the pitch and the offset of one matrix. What they leave unsaid is
padded, so that a kernel which assumes packed rows goes wrong. The matrix is then repeated for each
batch and for imaginary parts. Guard bands go around it all, so that an overrun stays inside the
buffer, where it can be seen.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from coopcheck.base.components import Component
from coopcheck.base.errors import ParameterError
from coopcheck.base.expression import evaluated
from coopcheck.cases.dense.index_function import load_index_function
from coopcheck.model.buffers import GUARD_ROWS, GUARD_UNIT, Padding, padded_pitch, round_up
from coopcheck.numerics.operand import Operand

Order = Literal["row-major", "column-major"]
Complex = Literal["planar", "interleaved"]
Count = int | str  # a number, or an expression of the sizes

MAX_BUFFER_ELEMENTS = 2**28
MAX_GUARD = 2**21
LARGEST_TILE = 128  # that a mistaken kernel may overrun by, and still stay inside its buffer


class OperandKeys(Struct, frozen=True):
    """One operand's keys, without their prefix."""

    order: Order | None = None
    pitch: Count | None = None
    pitch_bytes: Count | None = None
    offset: Count | None = None
    batch_stride: Count | None = None
    within: tuple[int, int] | None = None
    at: tuple[int, int] | None = None
    index: str | None = None


STORAGE_KEYS = OperandKeys.__struct_fields__


@dataclass(frozen=True, kw_only=True)
class Arranger:
    name: str
    component: Component
    shape: tuple[int, int]  # as it takes part in the product
    transposed: bool
    storage: OperandKeys
    batches: int
    complex: Complex | None
    sizes: Mapping[str, int]
    # What is left to coopcheck. The author's kernel may take no pitch, stride or offset.
    padding: Padding
    pads_batches: bool
    guards_front: bool
    has_wide_guard: bool  # a user's kernel may stray further than ours
    loads_index_function: bool  # or else an index function is left out

    def operand(self) -> Operand:
        self._check_keys()
        stated, itemsize = self.storage, self.component.dtype.itemsize
        step = 2 if self.complex == "interleaved" else 1
        is_column_major = stated.order == "column-major"
        by_columns = is_column_major != self.transposed
        lines, length = self.shape[::-1] if by_columns else self.shape
        pitch_bytes = padded_pitch(length, self.padding) * step * itemsize
        start, whole = self._count("offset") or 0, 0

        if stated.within:
            order = -1 if is_column_major else 1
            (room, pitch), (line, along) = stated.within[::order], (stated.at or (0, 0))[::order]
            if line + lines > room or along + length > pitch:
                size = "x".join(map(str, (lines, length)[::order]))
                raise self._error(
                    "within", f"a {size} matrix at {stated.at or (0, 0)} does not fit"
                )
            pitch_bytes, start, whole = pitch * step * itemsize, line * pitch + along, room * pitch
        elif (given := self._count("pitch")) is not None:
            pitch_bytes = given * step * itemsize
        elif (given := self._count("pitch_bytes")) is not None:
            pitch_bytes = given

        unit = 1 if pitch_bytes % itemsize else itemsize
        if unit != itemsize and pitch_bytes < length * step * itemsize:
            raise self._error("pitch_bytes", "lines that overlap must do so by whole elements")
        step *= itemsize // unit
        one = Operand(
            name=self.name.upper(),
            component=self.component,
            rows=self.shape[0],
            columns=self.shape[1],
            by_columns=by_columns,
            unit=unit,
            size=0,
            offset=start * step,
            pitch=pitch_bytes // unit,
            step=step,
            index=load_index_function(stated.index, self.shape)
            if stated.index and self.loads_index_function
            else None,
        )
        return self._in_buffer(self._repeated(one, whole * step), whole * step)

    def _repeated(self, one: Operand, whole: int) -> Operand:
        """Adds the batches, and the imaginary parts."""
        stride = whole or max(one.extent, 0 if one.index else one.lines * one.pitch)
        if self.pads_batches and not whole:
            stride = round_up(stride + 1, 16 * one.step)
        if (given := self._count("batch_stride")) is not None:
            stride = given * one.step
        batched = replace(one, batches=self.batches, batch_stride=stride)
        if self.complex == "interleaved":
            return replace(batched, parts=2, plane=one.step // 2)
        if self.complex == "planar":
            plane = max(self.batches * stride, whole, batched.extent)
            return replace(batched, parts=2, plane=plane)
        return batched

    def _in_buffer(self, operand: Operand, whole: int) -> Operand:
        end = operand.offset + operand.extent
        if whole:  # the larger matrix is the guard
            planes = operand.plane if self.complex == "planar" else 0
            front, size = 0, max(end, planes + (self.batches - 1) * operand.batch_stride + whole)
        else:
            guard = round_up(min(max(1, GUARD_ROWS * operand.pitch), MAX_GUARD), GUARD_UNIT)
            front = guard if self.guards_front else 0
            if self.has_wide_guard:  # a pitch in bytes, or the other order, reaches this far
                reach = max(end, (max(self.shape) + LARGEST_TILE) * operand.pitch)
                guard = max(guard, round_up(min(4 * reach, 2 * MAX_GUARD), GUARD_UNIT))
            size = front + round_up(end, GUARD_UNIT) + guard
        elements = size * operand.unit // self.component.dtype.itemsize
        if elements > MAX_BUFFER_ELEMENTS:
            given = [key for key, value in asdict(self.storage).items() if value and key != "order"]
            cause = f"{operand.name}'s buffer has {elements:,} elements"
            key = f"{self.name}_{given[0]}" if given else "batch"
            raise ParameterError(key, f"{cause}; the limit is {MAX_BUFFER_ELEMENTS:,}")
        return replace(operand, offset=front + operand.offset, size=size)

    def _check_keys(self) -> None:
        given = [key for key, value in asdict(self.storage).items() if value is not None]
        for rivals in (("pitch", "pitch_bytes", "within", "index"), ("within", "offset")):
            if len(both := [key for key in rivals if key in given]) > 1:
                raise self._error(both[1], f"give either this or {self.name}_{both[0]}")
        if "at" in given and "within" not in given:
            raise self._error("at", f"needs {self.name}_within, the size of the larger matrix")

    def _count(self, key: str) -> int | None:
        if (given := getattr(self.storage, key)) is None:
            return None
        value = evaluated(f"{self.name}_{key}", "", given, self.sizes)
        if not (isinstance(value, int) and 0 <= value < 2**32):
            raise self._error(key, f"{value} is not a whole number from 0 to 2^32 - 1")
        return value

    def _error(self, key: str, cause: str) -> ParameterError:
        return ParameterError(f"{self.name}_{key}", cause)
