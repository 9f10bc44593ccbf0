"""What the linter, the interpreter or the validation layer says about one place."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace


class Level(StrEnum):
    ERROR = "error"  # only this changes a verdict
    WARNING = "warning"
    NOTE = "note"


class Related(Struct, frozen=True, kw_only=True):
    """The other access of a race, or where a value came from."""

    file: str | None = None
    line: int | None = None
    message: str
    instruction: int | None = None

    def __str__(self) -> str:
        return _with_place(self, self.message)


class Moment(Struct, frozen=True):
    """One entry on the timeline of a fault between dispatches."""

    lane: str  # a queue, or the host
    text: str
    is_involved: bool = False  # it is one of the two accesses, and not what lies between them


class Finding(Struct, frozen=True, kw_only=True):
    rule: str  # a key of RULES
    level: Level = Level.ERROR
    message: str
    file: str | None = None
    line: int | None = None
    instruction: int | None = None  # its line in `spirv-dis --no-header`
    opcode: str | None = None  # for an extended instruction its own name, such as Exp
    related: tuple[Related, ...] = ()
    context: tuple[str, ...] = ()  # such as the invocation, or without a line the disassembly
    fix: tuple[str, ...] = ()
    timeline: tuple[Moment, ...] = ()

    def at(self, file: str, line: int, instruction: int, opcode: str) -> "Finding":
        return replace(self, file=file, line=line or None, instruction=instruction, opcode=opcode)

    def __str__(self) -> str:
        head = _with_place(self, f"{self.level}: {self.message} [{self.rule}]")
        return "\n  ".join([head, *map(str, self.related), *self.context])


def _with_place(where: Finding | Related, text: str) -> str:
    if where.line:
        return f"{where.file}:{where.line}: {text}"
    instruction = f"instruction {where.instruction}" if where.instruction else None
    return ": ".join(filter(None, (where.file, instruction, text)))
