"""How a type falls apart into scalars: in registers, and in memory."""

from functools import cache
from typing import NamedTuple

from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.lowering.emitter import BYTES, TYPES, U32, U64
from coopcheck.spirv import types
from coopcheck.spirv.matrices import MATRIX, Matrix, matrix_of, rank_of
from coopcheck.spirv.module import Module

MAX_SCALARS = 2**20  # in one value or private variable
LAYOUT, VIEW = "OpTypeTensorLayoutNV", "OpTypeTensorViewNV"
LISTS = ("OpTypeVector", "OpTypeMatrix", "OpTypeArray", "OpTypeVectorIdEXT")


class Spacing(NamedTuple):
    """What a struct's member says of the matrices in it."""

    stride: int = 0
    is_row_major: bool = False


class Shapes:
    def __init__(self, module: Module, lanes: int, subgroup_size: int) -> None:
        self._module = module
        self._teams = {"workgroup": lanes, "subgroup": subgroup_size}
        self.scalar = cache(self._scalar)
        self.leaves = cache(self._leaves)
        self.places = cache(self._places)
        self.step = cache(self._step)
        self.matrix = cache(lambda type: matrix_of(module, type))

    def length(self, matrix: Matrix) -> int:
        return -(-matrix.rows * matrix.columns // self._teams[matrix.scope])

    def component(self, type: str) -> str:
        while self._module[type].op in (*LISTS, MATRIX):
            type = self._module[type].args[0]
        return type

    def is_signed(self, type: str) -> bool:
        found = self._module[self.component(type)]
        return found.op == "OpTypeInt" and found.args[1] == "1"

    def _scalar(self, type: str) -> int:
        """Of a scalar, or of a vector's or a matrix's components."""
        type = self.component(type)
        if self._module[type].op == "OpTypePointer":
            return U64
        name = types.scalar_name(self._module, type)
        if code := TYPES.get("u" + name[1:] if name[1:].isdecimal() and name[0] == "s" else name):
            return code
        raise RefusalError(f"{self._module.file}: the interpreter has no {self._module[type].op}")

    def count(self, type: str) -> int | None:
        """Of the elements of anything but a struct. None if it is not fixed."""
        found = self._module[type]
        if found.op == MATRIX:
            return self.length(self.matrix(type))
        if found.op == "OpTypeRuntimeArray":
            return None
        if found.op not in LISTS:
            raise RefusalError(f"{self._module.file}: the interpreter has no {found.op}")
        size = found.args[1]
        if (count := types.integer(self._module, size) if size[0] == "%" else int(size)) is None:
            raise RefusalError(f"{self._module.file}: the length of an array cannot be evaluated")
        return count

    def _leaves(self, type: str) -> tuple[int, ...]:
        found = self._module[type]
        if found.op == "OpTypeStruct":
            return tuple(leaf for member in found.args for leaf in self.leaves(member))
        if found.op in (*LISTS, MATRIX):
            each, count = self.leaves(found.args[0]), self.count(type) or 0
            if len(each) * count > MAX_SCALARS:
                limit = f"a value of more than {MAX_SCALARS:,} scalars"
                raise RefusalError(f"{self._module.file}: the interpreter cannot hold {limit}")
            return each * count
        if found.op in (LAYOUT, VIEW):
            rank = rank_of(self._module, type)
            return (U32,) * (6 * rank + 6 if found.op == LAYOUT else 2 * rank + 5)
        return () if found.op == "OpTypeVoid" else (self.scalar(type),)

    def member(self, type: str, index: int) -> tuple[str, int]:
        """Its type, and its first register."""
        found = self._module[type]
        if found.op == "OpTypeStruct":
            return found.args[index], sum(len(self.leaves(each)) for each in found.args[:index])
        return found.args[0], index * len(self.leaves(found.args[0]))

    def _step(self, type: str, member: int, spacing: Spacing) -> tuple[str, int, Spacing]:
        """Into memory: the part's type, a member's offset or else the stride, and its spacing."""
        module, found = self._module, self._module[type]
        if found.op == "OpTypeStruct":
            stride = module.number(type, "MatrixStride", member) or 0
            spacing = Spacing(stride, module.decoration(type, "RowMajor", member) is not None)
            return found.args[member], types.offset_of(module, type, member), spacing
        if spacing.stride and found.op == "OpTypeMatrix":
            across = BYTES[self.scalar(type)] if spacing.is_row_major else spacing.stride
            return found.args[0], across, spacing
        if spacing.is_row_major and found.op == "OpTypeVector":
            return found.args[0], spacing.stride, Spacing()
        return found.args[0], types.stride_of(module, type), spacing

    def _places(self, type: str, spacing: Spacing) -> tuple[tuple[int, int, int], ...]:
        """In memory, runs of up to four like scalars: the offset, their type and their number."""
        found = self._module[type]
        if found.op == "OpTypeStruct":
            steps = [self.step(type, member, spacing) for member in range(len(found.args))]
        elif found.op in LISTS:
            part, stride, inner = self.step(type, 0, spacing)
            count = len(self.leaves(type)) and (self.count(type) or 0)
            if found.op == "OpTypeVector" and count <= 4 and stride == BYTES[self.scalar(type)]:
                return ((0, self.scalar(type), count),)
            steps = [(part, index * stride, inner) for index in range(count)]
        else:
            return ((0, self.scalar(type), 1),)
        return tuple(
            (start + offset, scalar, count)
            for part, start, inner in steps
            for offset, scalar, count in self.places(part, inner)
        )
