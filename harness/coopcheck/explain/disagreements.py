"""What a reader needs to see of a failed comparison: counts, tiles and the first elements."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.model.buffers import Output, Placement
from coopcheck.model.disagreement import Disagreement, ElementValues, ShownValue, Symptom
from coopcheck.model.jobs import Job, Origin, Plan
from coopcheck.numerics.compare import Comparison

MISMATCHES_KEPT = 8
OUTSIDE_KEPT = 4
TILES_KEPT = 64


def describe(
    plan: Plan, job: Job, masks: Mapping[Symptom, Array], compared: Mapping[str, Comparison]
) -> Disagreement:
    found = compared[job.label]
    counts = {symptom: int(mask.sum()) for symptom, mask in masks.items()}
    counts[Symptom.WROTE_OUTSIDE] = found.outside.size

    first = []
    for seen in sight(plan, _first_of_each(masks), compared):
        assert seen.row is not None and seen.column is not None
        origin = seen.origin
        if list(origin) == ["index"]:  # no quantized block behind it, so name its output tile
            origin = {"block": [seen.row // job.tile[0], seen.column // job.tile[1]], **origin}
        symptom = next(symptom for symptom, mask in masks.items() if mask[seen.row, seen.column])
        first.append(replace(seen, symptom=symptom, origin=origin))
    first += [_outside(plan.output, int(at), compared) for at in found.outside[:OUTSIDE_KEPT]]

    present = {symptom: count for symptom, count in counts.items() if count}
    return Disagreement(
        job.label, present, *_by_tile(plan, job, found.wrong), first, plan.output.name
    )


def sight(
    plan: Plan, elements: Sequence[tuple[int, int]], compared: Mapping[str, Comparison]
) -> list[ElementValues]:
    output = plan.output
    matrices = {label: output.read(found.buffer) for label, found in compared.items() if elements}
    sightings = []
    for at in elements:
        values = {label: _value(output, matrix[at]) for label, matrix in matrices.items()}
        if output.ignored is None or not output.ignored[at]:
            values = {output.source: _spelt(output, output.expected[at]), **values}
        bound = None if output.tolerance is None else float(output.tolerance[at].max())
        bound = None if bound == np.inf else bound  # JSON has no such number
        origin = _named_origin(output, *at) if output.name else plan.origin(*at)
        sightings.append(
            ElementValues(row=at[0], column=at[1], origin=origin, values=values, tolerance=bound)
        )
    return sightings


def _named_origin(output: Output, row: int, column: int) -> Origin:
    pitch = getattr(output.placement, "pitch", 0)
    return {"buffer": output.name, "index": output.placement.offset + row * pitch + column}


def _outside(output: Output, position: int, compared: Mapping[str, Comparison]) -> ElementValues:
    """Where the matrix has a pitch, the row and column count on from its first element."""
    index, dtype = position - output.placement.offset, output.component.dtype
    row, column = None, None
    if isinstance(output.placement, Placement):
        row, column = divmod(index, output.placement.pitch)
    values: dict[str, ShownValue] = {output.source or "interpreter": "unwritten"}
    for label, found in compared.items():
        values[label] = _value(output, np.frombuffer(found.buffer, dtype)[position])
    origin: Origin = {"index": index}
    return ElementValues(
        row=row, column=column, symptom=Symptom.WROTE_OUTSIDE, origin=origin, values=values
    )


def _first_of_each(masks: Mapping[Symptom, Array]) -> list[tuple[int, int]]:
    """Shares the places among the symptoms, so that a rare one is not crowded out."""
    present = [mask for mask in masks.values() if mask.any()]
    return sorted(
        divmod(flat, mask.shape[1])
        for mask in present
        for flat in np.flatnonzero(mask)[: MISMATCHES_KEPT // len(present)].tolist()
    )


def count_by_tile(mask: Array, tile: tuple[int, int]) -> Array:
    rows = np.add.reduceat(mask, range(0, mask.shape[0], tile[0]), axis=0, dtype=np.int32)
    return np.add.reduceat(rows, range(0, mask.shape[1], tile[1]), axis=1)


def _by_tile(plan: Plan, job: Job, wrong: Array) -> tuple[str, int, dict[str, int]]:
    height, width = (len(wrong), plan.k_tile) if plan.k_tile else job.tile
    counts = count_by_tile(wrong, (height, width))
    tiles = {
        f"k={j * width}" if plan.k_tile else f"({i * height}, {j * width})": int(counts[i, j])
        for i, j in np.argwhere(counts)[:TILES_KEPT].tolist()
    }
    unit = f"K tile of {width}" if plan.k_tile else f"{height}x{width} output tile"
    return unit, int(np.count_nonzero(counts)), tiles


def _value(output: Output, element: Array) -> ShownValue:
    unwritten = np.asarray(element).view(output.component.bits) == output.component.sentinel
    return "unwritten" if unwritten.all() else _spelt(output, element)


def _spelt(output: Output, element: Array) -> ShownValue:
    if output.spell and element.ndim:
        return output.spell(element)
    number = float(element)
    if not np.isfinite(number):  # JSON has no such numbers
        return str(number)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
