"""The wrong elements of an output, as a result holds them."""

from enum import StrEnum

from msgspec import Struct

from coopcheck.model.jobs import Origin

ShownValue = int | float | str  # a string is "unwritten", a NaN, an infinity or a record


class Symptom(StrEnum):
    WRONG_VALUE = "wrong value"
    NEVER_WRITTEN = "never written"
    READ_PADDING = "read padding"
    WROTE_OUTSIDE = "wrote outside"


class ElementValues(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One element on every path. Outside the matrix, it has only an index."""

    row: int | None = None
    column: int | None = None
    symptom: Symptom | None = None
    origin: Origin
    values: dict[str, ShownValue]  # by job
    tolerance: float | None = None


class Disagreement(Struct, frozen=True):
    """How one job's output differs from numpy's."""

    job: str
    counts: dict[Symptom, int]
    tile_unit: str
    tile_count: int  # of the tiles with a mismatch; `tiles` has only the first ones
    tiles: dict[str, int]
    first: list[ElementValues]
    output: str = ""  # its name, where a case has named ones


class HeatMap(Struct, frozen=True):
    """A picture of the wrong elements: an overview of the matrix, and a window on a part.

    Each grid has one string for each row. In the window, `|` separates the elements.
    """

    shape: tuple[int, int]
    tile: tuple[int, int]
    cell: tuple[int, int]  # the elements behind one digit of the overview
    overview: list[str]  # 0 for none wrong, up to 9 for all
    corner: tuple[int, int]  # of the window
    wrong: list[str]  # 0 or 1
    labels: dict[str, list[str]]  # block, index and so on
    values: dict[str, list[str]]  # by job
