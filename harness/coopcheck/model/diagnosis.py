"""What is said about a failure as a whole."""

from msgspec import Struct


class Example(Struct, frozen=True):
    """A smallest block that decodes wrongly."""

    hex: str
    fields: dict[str, str]
    index: int
    expected: float
    actual: str  # as text, since it may be a NaN


class Diagnosis(Struct, frozen=True):
    summary: str
    fields: tuple[str, ...] = ()  # of a quantized block
    fix: tuple[str, ...] = ()  # lines of GLSL, or advice
    cause: str | None = None  # a mistake that reproduces the wrong output exactly
    example: Example | None = None
    mistake: str | None = None  # the cause's name, which is the same at every size
    rule: str | None = None  # which cases of its sweep fail
