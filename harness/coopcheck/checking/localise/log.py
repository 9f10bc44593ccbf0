"""Where each logged value lies, and the first entry in which a device's log is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import prod
from typing import Any

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.checking.bounds import disputed
from coopcheck.checking.localise.sites import MATRIX, Site, parts_of
from coopcheck.checking.localise.wiring import BRANCHES, is_tangled
from coopcheck.model.buffers import round_up
from coopcheck.model.outcome import Outcome
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import bits_of, integer, scalar_name

ALIGNMENT = 16  # enough for any matrix store


@dataclass(frozen=True)
class Column:
    """One scalar, vector or matrix, for each time that each invocation, or team, passes."""

    type: str  # of the scalars as they are logged: narrow ones are widened, except in a matrix
    start: int
    shape: tuple[int, int, int, int]  # times, teams, rows, and columns with their padding
    columns: int
    team: int = 1  # invocations
    is_matrix: bool = False
    path: tuple[int, ...] = ()  # to it, in a structure or an array

    @property
    def dtype(self) -> np.dtype[Any]:
        return COMPONENTS[self.type].dtype

    @property
    def size(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def read(self, log: bytes) -> Array:
        values = np.frombuffer(log, self.dtype, prod(self.shape), self.start)
        return values.reshape(self.shape)[..., : self.columns]

    def pick(self, by_byte: Array) -> Array:
        values = by_byte[self.start : self.start + self.size : self.dtype.itemsize]
        return values.reshape(self.shape)[..., : self.columns]


@dataclass(frozen=True)
class Note:
    """What is logged at one point: before an instruction, or after it."""

    site: Site
    is_after: bool
    mark: Column  # 1 for an invocation that came by
    ticket: Column  # the order of events, which only the interpreter logs
    operands: dict[str, list[Column]]
    result: list[Column]  # of a branch, the number of its target


@dataclass
class LogLayout:
    module: Module
    lanes: int
    subgroup_size: int
    size: int = ALIGNMENT  # the first word counts the tickets
    notes: list[Note] = field(default_factory=list)

    def add(self, site: Site, times: int) -> None:
        def word() -> Column:
            return self._column("u32", (times, self.lanes, 1, 1), 1)

        each = site.instruction
        operands = {id: self._columns(self.module[id].type, times) for id in site.operands}
        if each.op in BRANCHES or is_tangled(each):
            self.notes.append(Note(site, False, word(), word(), operands, []))
            operands = {}
        result = self._columns(site.result, times) if site.result else []
        result += [word()] if each.op in BRANCHES else []
        self.notes.append(Note(site, True, word(), word(), operands, result))

    def _columns(self, whole: str, times: int) -> list[Column]:
        module, found = self.module, []
        for path, type in parts_of(module, whole) or ():
            part = module[type]
            scalar = part.args[0] if part.op in (MATRIX, "OpTypeVector") else type
            name, bits = scalar_name(module, scalar), bits_of(module, scalar)
            if part.op == MATRIX:
                scope, rows, columns = (integer(module, id) or 0 for id in part.args[1:4])
                team = self.subgroup_size if scope == 3 else self.lanes
                shape = (times, self.lanes // team, rows, round_up(columns, 8 * ALIGNMENT // bits))
                found.append(self._column(name, shape, columns, team, True))
            else:
                kind = "f" if module[scalar].op == "OpTypeFloat" else name[0].replace("b", "u")
                length = int(part.args[1]) if part.op == "OpTypeVector" else 1
                shape = (times, self.lanes, 1, length)
                found.append(self._column(f"{kind}{max(32, bits)}", shape, length, 1, False, path))
        return found

    def _column(self, type: str, *rest: Any) -> Column:
        column = Column(type, self.size, *rest)
        self.size += round_up(column.size, ALIGNMENT)
        return column


class Wrong(Enum):
    """In the order in which one entry is judged."""

    ABSENT = auto()
    OPERAND = auto()
    RESULT = auto()


@dataclass(frozen=True)
class Seen:
    """A value in one entry, as rows and columns."""

    due: Array
    got: Array
    bounds: Array
    is_wrong: Array


@dataclass(frozen=True)
class Departure:
    site: Site
    wrong: Wrong
    is_after: bool
    lane: int
    time: int  # how often this invocation had come by before
    lanes: Array  # all that go wrong in the same way at that time
    operands: dict[str, Seen]
    result: Seen | None


class Logs:
    """The interpreter's and the device's."""

    def __init__(self, notes: Sequence[Note], index: int, due: Outcome, got: Outcome) -> None:
        self._notes, self._due, self._got = notes, due.buffers[index], got.buffers[index]
        self._is_wrong = np.zeros(len(self._due), bool)
        self._is_wrong[disputed(due, got).get(index, [])] = True
        self._bounds = np.full(len(self._due), np.inf, np.float32)
        for written in due.written.get(index, ()):
            self._bounds[written.offsets] = written.bounds
        self._is_wrong &= np.isfinite(self._bounds)

    def is_garbled(self) -> bool:
        """The device wrote where it has nothing to write, so the fault is in the probes too."""
        return any(
            note.ticket.read(self._got).any() or (note.mark.read(self._got) > 1).any()
            for note in self._notes
        )

    def first_departure(self) -> Departure | None:
        earliest: tuple[int, Note, int, int] | None = None
        for note in self._notes:
            is_wrong = np.any(list(self._faults(note).values()), axis=0)
            if is_wrong.any():
                tickets = np.where(is_wrong, note.ticket.read(self._due)[..., 0, 0], 2**32 - 1)
                time, lane = map(int, np.unravel_index(tickets.argmin(), tickets.shape))
                if not earliest or tickets[time, lane] < earliest[0]:
                    earliest = tickets[time, lane], note, time, lane
        if not earliest:
            return None
        _, note, time, lane = earliest
        wrong, where = next((w, at) for w, at in self._faults(note).items() if at[time, lane])
        operands = {
            id: self._seen(columns, time, lane)
            for other in self._notes
            if other.site == note.site
            for id, columns in other.operands.items()
        }
        result = self._seen(note.result, time, lane) if note.result else None
        lanes = np.flatnonzero(where[time])
        return Departure(note.site, wrong, note.is_after, lane, time, lanes, operands, result)

    def _faults(self, note: Note) -> dict[Wrong, Array]:
        """Each by time and invocation."""
        is_due = note.mark.pick(self._bounds)[..., 0, 0] == 0

        def in_any(columns: Sequence[Column]) -> Array:
            found = np.zeros_like(is_due)
            for column in columns:
                found |= column.pick(self._is_wrong).any(axis=(2, 3)).repeat(column.team, axis=1)
            return np.asarray(found & is_due)

        return {
            Wrong.ABSENT: in_any([note.mark]),
            Wrong.OPERAND: in_any([c for columns in note.operands.values() for c in columns]),
            Wrong.RESULT: in_any(note.result),
        }

    def _seen(self, columns: Sequence[Column], time: int, lane: int) -> Seen:
        parts = [
            (c.read(self._due), c.read(self._got), c.pick(self._bounds), c.pick(self._is_wrong))
            for c in columns
        ]
        at = time, lane // columns[0].team
        if len(parts) == 1:
            return Seen(*(whole[at].copy() for whole in parts[0]))
        due, got, bounds, is_wrong = (
            np.hstack([whole[at] for whole in wholes]) for wholes in zip(*parts, strict=True)
        )
        return Seen(due, got, bounds, is_wrong)
