"""What a reader needs to see of a failed comparison: counts, tiles and the first elements."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from harness.compare import Comparison, Symptom
from harness.components import Array, Component
from harness.plan.jobs import Job, Origin, Plan

MISMATCHES_KEPT = 8
TILES_KEPT = 64


class Mismatch(Struct, frozen=True, omit_defaults=True):
    """Outside the matrix, the row and column count on from its first element."""

    row: int
    column: int
    symptom: Symptom
    origin: Origin
    values: dict[str, int | float | str]  # by job; a string is "unwritten", a NaN or an infinity
    tolerance: float | None = None


class Disagreement(Struct, frozen=True):
    """How one job's output differs from numpy's."""

    job: str
    counts: dict[Symptom, int]
    tile_unit: str
    tile_count: int  # of the tiles with a mismatch; `tiles` has only the first ones
    tiles: dict[str, int]
    first: list[Mismatch]


def describe(
    plan: Plan, job: Job, masks: Mapping[Symptom, Array], compared: Mapping[str, Comparison]
) -> Disagreement:
    found, placement = compared[job.label], plan.output.placement
    counts = {symptom: int(mask.sum()) for symptom, mask in masks.items()}
    counts[Symptom.WROTE_OUTSIDE] = found.outside.size

    def values_at(position: int) -> dict[str, int | float | str]:
        component = plan.output.component
        return {label: _value(component, c.buffer, position) for label, c in compared.items()}

    first = []
    for row, column in _first_of_each(masks):
        expected, tolerance = plan.output.expected[row, column], plan.output.tolerance
        origin = plan.origin(row, column)
        if "block" not in origin and "state" not in origin:
            origin = {"block": [row // job.tile[0], column // job.tile[1]], **origin}
        position = placement.offset + row * placement.pitch + column
        first.append(
            Mismatch(
                row,
                column,
                next(symptom for symptom, mask in masks.items() if mask[row, column]),
                origin,
                {"numpy": _number(float(expected)), **values_at(position)},
                None if tolerance is None else float(tolerance[row, column]),
            )
        )
    for position in found.outside[: MISMATCHES_KEPT // 2].tolist():
        index = position - placement.offset
        row, column = divmod(index, placement.pitch)
        values = {"numpy": "unwritten", **values_at(position)}
        first.append(Mismatch(row, column, Symptom.WROTE_OUTSIDE, {"index": index}, values))

    present = {symptom: count for symptom, count in counts.items() if count}
    return Disagreement(job.label, present, *_by_tile(plan, job, found.wrong), first)


def _first_of_each(masks: Mapping[Symptom, Array]) -> list[tuple[int, int]]:
    """Shares the places among the symptoms, so that a rare one is not crowded out."""
    present = [mask for mask in masks.values() if mask.any()]
    return sorted(
        divmod(flat, mask.shape[1])
        for mask in present
        for flat in np.flatnonzero(mask)[: MISMATCHES_KEPT // len(present)].tolist()
    )


def _by_tile(plan: Plan, job: Job, wrong: Array) -> tuple[str, int, dict[str, int]]:
    height, width = (len(wrong), plan.k_tile) if plan.k_tile else job.tile
    counts = np.add.reduceat(wrong, range(0, wrong.shape[0], height), axis=0, dtype=np.int32)
    counts = np.add.reduceat(counts, range(0, wrong.shape[1], width), axis=1)
    tiles = {
        f"k={j * width}" if plan.k_tile else f"({i * height}, {j * width})": int(counts[i, j])
        for i, j in np.argwhere(counts)[:TILES_KEPT].tolist()
    }
    unit = f"K tile of {width}" if plan.k_tile else f"{height}x{width} output tile"
    return unit, int(np.count_nonzero(counts)), tiles


def _value(component: Component, buffer: bytes, position: int) -> int | float | str:
    element = np.frombuffer(buffer, component.dtype)[position]
    if element.view(component.bits) == component.sentinel:
        return "unwritten"
    return _number(float(element))


def _number(value: float) -> int | float | str:
    """JSON has no NaN or infinity."""
    if not np.isfinite(value):
        return str(value)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
