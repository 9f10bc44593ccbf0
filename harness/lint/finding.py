"""What the linter and the sanitizer say about one place in a shader."""

from dataclasses import dataclass
from enum import StrEnum

from harness.spirv.module import Place


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"  # not proved
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    place: Place
    text: str
    fix: tuple[str, ...] = ()
    severity: Severity = Severity.ERROR
    is_legal: bool = False  # defined by the specification, but surely not what was meant
    is_local: bool = False  # the arguments at its place are wrong, whatever other setters did
    context: tuple[str, ...] = ()  # lines such as "in the load at FILE:LINE"

    def __str__(self) -> str:
        head = f"{self.place}: {self.severity}: {self.text}"
        return "\n".join([head, *(f"  {line}" for line in self.context)])
