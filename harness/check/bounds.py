"""Holds a device's bytes against the interpreter's values and their bounds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from harness.base.components import COMPONENTS, Array
from harness.model.buffers import Output, Placement
from harness.model.outcome import Outcome, Written

ROW = 64  # elements, for showing a buffer whose shape is not known


def scalars_at(buffer: bytes, written: Written) -> Array:
    dtype = COMPONENTS[written.type].dtype
    if not (written.offsets % dtype.itemsize).any():
        whole = np.frombuffer(buffer, dtype, len(buffer) // dtype.itemsize)
        return np.asarray(whole[written.offsets // dtype.itemsize])
    return np.asarray(np.frombuffer(buffer, np.uint8)[_bytes_of(written)].view(dtype).ravel())


def disputed(reference: Outcome, outcome: Outcome) -> dict[int, Array]:
    """By buffer, the byte offsets at which no correct device would have these contents."""
    found: dict[int, Array] = {}
    for index, buffer in outcome.buffers.items():
        if index in reference.buffers and buffer != reference.buffers[index]:
            offsets = np.concatenate([np.arange(0), *_disputed(reference, index, buffer)])
            found |= {index: np.unique(offsets)} if offsets.size else {}
    return found


def _disputed(reference: Outcome, index: int, buffer: bytes) -> Iterator[Array]:
    stores = reference.written.get(index, ())
    for written in stores:
        actual = scalars_at(buffer, written)
        if COMPONENTS[written.type].is_float:
            with np.errstate(invalid="ignore", over="ignore"):
                actual = actual.astype(np.float64)
                is_right = np.abs(actual - written.values) <= written.bounds
            is_right |= (actual == written.values) | (np.isnan(actual) & np.isnan(written.values))
        else:
            is_right = actual == written.values.astype(actual.dtype)
        yield written.offsets[~is_right & np.isfinite(written.bounds)]
    if reference.sampled is None and index not in reference.unsettled:
        is_stray = np.frombuffer(buffer, np.uint8) != np.frombuffer(
            reference.buffers[index], np.uint8
        )
        for written in stores:
            is_stray[_bytes_of(written)] = False
        yield np.flatnonzero(is_stray)


def _bytes_of(written: Written) -> Array:
    return np.asarray(written.offsets[:, None] + np.arange(COMPONENTS[written.type].dtype.itemsize))


@dataclass(frozen=True)
class Stored:
    """What the interpreter says of each element of an output."""

    is_written: Array
    values: Array  # in float64, and unrounded if the interpreter was
    bounds: Array  # 0 where nothing was written
    groups: Array


def stored_in(output: Output, outcome: Outcome, index: int) -> Stored:
    size, unit = output.placement.size, output.component.dtype.itemsize
    is_written, bounds, groups = np.zeros(size, bool), np.zeros(size), np.zeros(size, np.int32)
    with np.errstate(invalid="ignore"):
        values = np.frombuffer(outcome.buffers[index], output.component.dtype, size).astype(float)
    for written in outcome.written.get(index, ()):
        if written.type == output.component.name and not (written.offsets % unit).any():
            inside = written.offsets < size * unit
            at = written.offsets[inside] // unit
            is_written[at], bounds[at] = True, written.bounds[inside]
            groups[at] = written.groups[inside]
            if output.component.is_float:
                values[at] = written.values[inside]
            continue
        # Stored as another type: its bits are either certain or not known at all.
        at = _bytes_of(written) // unit
        is_written[at[at < size]] = True
        groups[at[at < size]] = np.broadcast_to(written.groups[:, None], at.shape)[at < size]
        bounds[at[(at < size) & (written.bounds > 0)[:, None]]] = np.inf
    return Stored(*(elements_of(output, each) for each in (is_written, values, bounds, groups)))


def elements_of(output: Output, flat: Array) -> Array:
    """From one entry for each position in the buffer to the output's own shape."""
    return output.placement.view(flat.data, flat.dtype)  # type: ignore[arg-type]


def offsets_of(output: Output, mask: Array) -> Array:
    """In bytes, of the elements under a mask."""
    positions = elements_of(output, np.arange(output.placement.size))[mask]
    return np.asarray(positions.ravel() * output.component.dtype.itemsize)


def yardstick(output: Output, reference: Outcome, index: int, offset: int) -> Output:
    """The output, expecting the interpreter's values. Without a type it takes that at `offset`."""
    if not output.is_typed:
        stores = reference.written.get(index, ())
        there = (written.type for written in stores if offset in written.offsets)
        component = COMPONENTS[next(there, stores[0].type if stores else "u8")]
        count = output.size // component.dtype.itemsize
        row = count if count % ROW else ROW
        placement = Placement((count // row, row), (row, 1), 0, count)
        initial = output.contents()[: count * component.dtype.itemsize]
        output = replace(output, component=component, placement=placement, initial=initial)
    stored = stored_in(output, reference, index)
    return replace(
        output, expected=stored.values, tolerance=stored.bounds, ignored=None, source="interpreter"
    )
