"""The result of comparing two captures. docs/compare-two-runs.md describes it as JSON."""

from typing import Literal

from msgspec import Struct

ComparisonConclusion = Literal[
    "agree", "diverge", "different-inputs", "too-little-in-common", "undecided"
]
DifferenceKind = Literal[
    "push-constant",
    "specialization-constant",
    "grid",
    "range",
    "order",
    "upload",
    "input",
    "shader",
    "device",
]
PairState = Literal["agrees", "rearranged", "recovers", "wrong"]


class Difference(Struct, frozen=True, kw_only=True):
    """One thing in which the two dispatches differ."""

    kind: DifferenceKind
    what: str
    old: str
    new: str
    # True if the new dispatch, interpreted with the old value, gives the old results. False if it
    # does not, and None if that was not tried.
    is_proven: bool | None = None


class WrongElement(Struct, frozen=True):
    index: int
    old: str  # as text, since JSON has no NaN
    new: str


class Divergence(Struct, frozen=True, kw_only=True):
    """The first place where two runs part."""

    old: str  # the ids of the two dispatches
    new: str
    output: str
    error: float
    allowed: float
    input_error: float
    differences: tuple[Difference, ...]  # the likeliest cause first
    elements: int
    wrong: int
    pattern: tuple[str, ...]
    first_wrong: tuple[WrongElement, ...]
    # Dispatches that lead to these two, and have no counterpart by which to judge them.
    unpaired_in_old: tuple[str, ...] = ()
    unpaired_in_new: tuple[str, ...] = ()


class RunSummary(Struct, frozen=True, kw_only=True):
    folder: str
    program: str
    device: str
    dispatches: int  # that the program submitted
    recorded: int  # with their contents
    matched: int  # those that have a counterpart
    covered: int  # also those whose results lead to one that has


class Point(Struct, frozen=True, kw_only=True):
    """One pair of outputs."""

    old: str
    new: str
    error: float
    allowed: float
    state: PairState


class RunComparison(Struct, frozen=True, kw_only=True):
    schema: int = 1
    conclusion: ComparisonConclusion
    reason: str = ""  # why neither agreement nor a divergence can be stated
    divergence: Divergence | None = None
    old: RunSummary
    new: RunSummary
    pairs: tuple[Point, ...]  # in the order of the new run
