"""Small changes to a shader's instructions, for trying out a repair with no compiler."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from coopcheck.spirv.module import Instruction


class ConstantEdit(NamedTuple):
    """In every component of the operand."""

    value: int | float


class Pushed(NamedTuple):
    """The push constant at this byte offset, read as the operand's type."""

    offset: int


Operand = str | ConstantEdit | Pushed  # a string is another id, of the same type


@dataclass(frozen=True)
class Edit:
    """Operands count from 0 in `Instruction.args`; of an extended instruction, after its name."""

    op: str | None = None  # such as OpISub, or FMax; OpNop drops an instruction that has no result
    operands: Mapping[int, Operand] = field(default_factory=dict)

    def applied(self, each: Instruction, ids: Mapping[int, str]) -> Instruction:
        args = [ids.get(at, word) for at, word in enumerate(each.args)]
        return replace(each, op=self.op or each.op, args=args)
