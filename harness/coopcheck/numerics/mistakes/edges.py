"""Mistakes in which a kernel stops short of an edge of a matrix, or runs past one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product as pairs
from math import prod

import numpy as np

from coopcheck.model.buffers import round_up
from coopcheck.model.jobs import Cause
from coopcheck.numerics.mistakes.wording import is_partial_tile, listed, members
from coopcheck.numerics.mistakes.wrong_output import WrongOutput

GUARD = "test the row and the column against m and n, or use a clamp mode"


def explain(observed: WrongOutput) -> Iterator[Cause]:
    yield from _never_stored(observed)
    yield from _stored_past_the_edge(observed)
    yield from _read_past_k(observed)


def _never_stored(observed: WrongOutput) -> Iterator[Cause]:
    """Whole batches, rows or columns keep what they held, and all else is right."""
    if observed.outside.size or (observed.wrong != observed.unwritten).any():
        return
    kept = ~np.isin(observed.positions, observed.changed[0]).any(axis=3)
    if kept.all():
        hint = "state a beta if the kernel adds to C; otherwise check its bindings and groups"
        yield Cause("never-stored", "nothing is stored, or C's first contents are added in", hint)
        return
    lines = {
        "batch": kept.all(axis=(1, 2)),
        "row": kept.all(axis=(0, 2)),
        "column": kept.all(axis=(0, 1)),
    }
    batches, rows, columns = np.ix_(*(np.arange(n) for n in kept.shape))
    covered = lines["batch"][batches] | lines["row"][rows] | lines["column"][columns]
    if (observed.unwritten.any(axis=3) & ~covered).any():
        return
    lost = {noun: mask for noun, mask in lines.items() if mask.any()}
    text = f"{listed([members(noun, mask) for noun, mask in lost.items()])}: never stored"
    if "batch" not in lost and all(map(is_partial_tile, lost.values())):
        yield Cause(
            "partial-tile", f"the partial tile is lost; {text}", "round the workgroup counts up"
        )
        return
    yield Cause("never-stored", text)


def _stored_past_the_edge(observed: WrongOutput) -> Iterator[Cause]:
    """The values out there could be anything; their places are those of whole tiles."""
    c = observed.right.c
    if not observed.outside.size or c.index:
        return
    heights = dict.fromkeys([c.rows, c.rows + 1, *(round_up(c.rows, t) for t in observed.tiles)])
    widths = dict.fromkeys(
        [c.columns, c.columns + 1, *(round_up(c.columns, t) for t in observed.tiles)]
    )
    for rows, columns in sorted(pairs(heights, widths), key=prod):
        larger = replace(c, rows=rows, columns=columns)
        if larger.offset + larger.extent <= observed.outside[-1]:
            continue
        positions = larger.positions(larger.everything)
        beyond = np.concatenate(
            [positions[:, c.rows :].ravel(), positions[:, :, c.columns :].ravel()]
        )
        landed = np.setdiff1d(beyond[beyond < c.size], observed.positions)
        if (
            np.array_equal(landed, observed.outside)
            and np.isin(observed.positions[observed.wrong], beyond).all()
        ):
            text = f"a partial tile is stored past the edge: C is written as {rows}x{columns}"
            yield Cause("partial-tile", f"{text}, not {c.rows}x{c.columns}", GUARD)


def _read_past_k(observed: WrongOutput) -> Iterator[Cause]:
    """Padding times zero looks alike whichever operand supplies it, so all that fit are named."""
    right, k = observed.right, observed.right.a.columns
    for depth in sorted({k + 1, *(round_up(k, tile) for tile in (*observed.tiles, 256))} - {k}):
        a, b = replace(right.a, columns=depth), replace(right.b, rows=depth)
        readings = {
            "A": replace(right, a=a),
            "B": replace(right, b=b),
            "both": replace(right, a=a, b=b),
        }
        if fitting := [who for who, reading in readings.items() if observed.fits(reading)]:
            who = "both A and B" if fitting == ["both"] else listed(fitting, "or")
            text = f"a partial tile is read past the end of K, in {who}"
            yield Cause("read-past-k", text, "take zero for every term from k on")
