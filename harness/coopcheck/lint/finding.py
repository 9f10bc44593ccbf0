"""The linter's record of a broken rule, and its conversion to a `Finding`."""

from dataclasses import dataclass

from coopcheck.model import finding
from coopcheck.model.finding import Level
from coopcheck.spirv.module import Instruction, Place

Severity = Level  # a warning is not proved


@dataclass(frozen=True)
class LintMessage:
    place: Place
    text: str
    fix: tuple[str, ...] = ()
    severity: Severity = Severity.ERROR
    is_legal: bool = False  # defined by the specification, but surely not what was meant
    is_local: bool = False  # the arguments at its place are wrong, whatever other setters did
    context: tuple[str, ...] = ()  # lines such as "in the load at FILE:LINE"
    rule: str = "tensor-layout"

    def reported(self, at: Instruction | None = None) -> finding.Finding:
        """`at` is the instruction at which it showed, which may be a later one than its place."""
        return finding.Finding(
            rule=self.rule,
            level=self.severity,
            message=self.text,
            file=self.place.file or None,
            line=self.place.line or None,
            instruction=self.place.instruction or (at.number if at else None),
            opcode=at.op if at else None,
            context=self.context,
            fix=self.fix,
        )

    def __str__(self) -> str:
        head = f"{self.place}: {self.severity}: {self.text}"
        return "\n".join([head, *(f"  {line}" for line in self.context)])
