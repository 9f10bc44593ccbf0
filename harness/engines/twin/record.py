"""The buffer in which a twin reports to the host. shaders/twin/state.glsl declares it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from harness.lint.layouts import Layout, View
from harness.spirv.module import Place

SPARE_WORDS = 1024
OPERAND_WORDS = 50
SLOTS = 1024
DEFINES = {"SPARE_WORDS": SPARE_WORDS, "OPERAND_WORDS": OPERAND_WORDS, "SLOTS": SLOTS}

_SLOT_WORDS = 8 + OPERAND_WORDS


class Violation(IntEnum):
    """Of a matrix load or store."""

    BROKEN_RULE = 3
    OUT_OF_RANGE = 4
    OUTSIDE = 5
    STORED_TWICE = 6


@dataclass(frozen=True)
class Report:
    group: int  # numbered along x first
    element: int  # numbered row by row
    invocation: int
    site: int
    value: int  # an index, or an offset in bytes
    limit: int  # a length; or a binding, and above bit 16 a Violation
    operands: list[int]

    def layout(self, rank: int, places: Sequence[Place | None]) -> Layout:
        block, dims, span, offset, at_dims, strides = (
            tuple(self.operands[at : at + rank]) for at in range(0, 30, 5)
        )
        *sites, is_late = self.operands[30:35]
        given = strides if sites[3] else None
        block_place, dims_place, span_place, strides_place = (places[site] for site in sites)
        setters = (block_place, dims_place, span_place, strides_place)
        return Layout(block, dims, span, offset, at_dims, given, *setters, bool(is_late))

    def strides(self, rank: int) -> tuple[int, ...]:
        """Also the default ones."""
        return tuple(self.operands[25 : 25 + rank])

    def view(self, rank: int, places: Sequence[Place | None]) -> View:
        dims, strides = (tuple(self.operands[at : at + rank]) for at in (35, 40))
        return View(dims, strides, tuple(self.operands[45:49]), places[self.operands[49]])


def blank(sizes: Sequence[int], scratch_words: int) -> bytes:
    header = [2**32 - 1, 0, 0, 2, scratch_words, *sizes]
    return np.pad(np.array(header, "<u4"), (SPARE_WORDS, SLOTS * _SLOT_WORDS)).tobytes()


def was_cut_short(record: bytes) -> bool:
    return bool(np.frombuffer(record, "<u4")[SPARE_WORDS + 2])


def first_report(record: bytes) -> Report | None:
    words = np.frombuffer(record, "<u4")
    slots = words[-SLOTS * _SLOT_WORDS :].reshape(SLOTS, -1)[: words[SPARE_WORDS + 1]]
    if not len(slots):
        return None
    group, _, element, invocation, site, low, high, limit, *operands = min(slots.tolist())
    return Report(group, element, invocation, site, high << 32 | low, limit, operands)
