"""The data and the reference of each operation on a batch of tensor accesses."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from math import prod

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array, Component
from coopcheck.cases.jobs.tensor_batch import KEPT, TensorBatch
from coopcheck.model.buffers import GUARD_UNIT, Input, Output, Placement, Scatter, round_up
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.jobs import Origin, Plan
from coopcheck.model.verdict import PathName
from coopcheck.numerics.addressing.access import Axes
from coopcheck.numerics.addressing.deviations import deviations
from coopcheck.numerics.addressing.model import AddressTrace, ElementState

GAP = 32  # at least this many untouched elements lie between the tensors of two stores


def tensor_plan(
    batch: TensorBatch, traced: AddressTrace, rng: RandomState, device: DeviceInfo
) -> Plan:
    if batch.operation == "store":
        return _store_plan(batch, traced, rng, device)
    if batch.operation == "probe":
        plan = probe_plan(batch, device, _coordinates(batch, traced))
        return replace(
            plan, suspects=partial(_probe_outputs_under_mistakes, batch, traced, plan.output)
        )
    return _load_plan(batch, traced, rng, device)


def probe_plan(
    batch: TensorBatch,
    device: DeviceInfo,
    expected: Array,
    ignored: Array | None = None,
    with_software: bool = True,
) -> Plan:
    """`expected` is (row, column, plane). Our software path has no answer for an invalid layout."""
    rows, columns = batch.output_shape
    pitch = Placement.matrix(rows, columns, "aligned").pitch
    planes = Placement.guarded((rows, columns, batch.planes), (pitch, 1, rows * pitch), pitch)
    unread = Input.packed(np.zeros(GUARD_UNIT, np.uint16))
    jobs = batch.jobs(device, planes, 0)
    return Plan(
        [batch.arguments([0] * len(batch.accesses)), unread],
        Output(batch.component, planes, expected, ignored=ignored, spell=_spell_coordinates),
        [job for job in jobs if with_software or job.path == PathName.HARDWARE],
        lambda row, column: {},
    )


def _load_plan(
    batch: TensorBatch, traced: AddressTrace, rng: RandomState, device: DeviceInfo
) -> Plan:
    # A callback's blocks are runs of 16-bit words; a plain load's are single elements.
    stored_type = COMPONENTS["f16"] if batch.has_callback else batch.component
    unit = batch.block_bytes // 2 if batch.has_callback else 1
    first, *others = batch.accesses
    # One access gets poison in the gaps of its strides. Many share a tensor without gaps.
    grid, strides = first.grid, first.block_strides
    if others:
        grid, strides = (max(access.extent for access in batch.accesses),), (1,)
    strides = (*(stride * unit for stride in strides), 1)
    stored = Placement.guarded((*grid, unit), strides, GUARD_UNIT, batch.element_offset)
    tensor = Input(_distinct_values(rng, stored.shape, stored_type), stored)
    memory = np.frombuffer(tensor.contents(), stored_type.bits)[stored.offset :]

    matrices = Placement.matrix(*batch.output_shape, "aligned")

    def output(traced: AddressTrace) -> Output:
        index = np.where(traced.state == ElementState.READ, traced.index, 0)
        if batch.has_callback:
            bits = _callback(batch, traced, memory[index * unit + traced.coord_in_block[-1] % unit])
        else:
            bits = memory[index]
        expected = _with_unread(batch, traced, bits).view(batch.component.dtype)
        return Output(batch.component, matrices, batch.tiled(expected))

    def suspects() -> Iterator[tuple[str, Output]]:
        for deviation in deviations(batch.accesses, traced):
            if not deviation.wild.any():
                yield deviation.text, output(deviation.traced)

    return Plan(
        [batch.arguments([stored.offset] * len(batch.accesses)), tensor],
        output(traced),
        batch.jobs(device, matrices, stored.offset),
        partial(_origin, batch, traced),
        suspects=suspects,
    )


def _coordinates(batch: TensorBatch, traced: AddressTrace) -> Array:
    seen = np.stack([*traced.block_coord, *traced.coord_in_block, traced.index], axis=3)
    return batch.tiled(_with_unread(batch, traced, seen))


def _probe_outputs_under_mistakes(
    batch: TensorBatch, traced: AddressTrace, output: Output
) -> Iterator[tuple[str, Output]]:
    for deviation in deviations(batch.accesses, traced):
        slack = np.zeros((*traced.state.shape, batch.planes), np.float32)
        slack[deviation.wild, :, :, -1] = np.inf  # any pointer will do; the coordinates must fit
        expected = _coordinates(batch, deviation.traced)
        yield deviation.text, replace(output, expected=expected, tolerance=batch.tiled(slack))


def _store_plan(
    batch: TensorBatch, traced: AddressTrace, rng: RandomState, device: DeviceInfo
) -> Plan:
    shape = batch.accesses[0].matrix
    source = Input(
        _distinct_values(rng, shape, batch.component), Placement.matrix(*shape, "aligned")
    )
    ends = np.cumsum([0, *(round_up(access.extent + GAP, 16) for access in batch.accesses)])
    tensors = Placement.guarded((int(ends[-1]),), (1,), GUARD_UNIT, batch.element_offset)
    starts = tensors.offset + ends[:-1]

    positions = np.where(
        traced.state == ElementState.READ, starts[:, None, None] + traced.index, -1
    )
    positions = batch.tiled(positions)
    expected = batch.tiled(np.broadcast_to(source.values, traced.state.shape))
    scatter = Scatter(positions, tensors.offset, tensors.size)
    return Plan(
        [batch.arguments(starts.tolist()), source],
        Output(batch.component, scatter, expected, ignored=positions < 0),
        batch.jobs(device, source.placement, tensors.offset),
        partial(_origin, batch, traced),
    )


def _callback(batch: TensorBatch, traced: AddressTrace, word: Array) -> Array:
    """What shaders/tensor/callback.glsl returns, given the word that it reads."""
    mixed = word.astype(np.uint32)
    for block, within in zip(traced.block_coord, traced.coord_in_block, strict=True):
        mixed = (mixed * 31 + block) * 37 + within
    base, mask = batch.value_bits
    return base | mixed & mask


def _with_unread(batch: TensorBatch, traced: AddressTrace, read_bits: Array) -> Array:
    component = batch.component
    bits = read_bits.astype(component.bits)
    bits[traced.state == ElementState.CLAMP_VALUE] = component.from_bits(batch.clamp_value).view(
        bits.dtype
    )
    bits[traced.state == ElementState.CLIPPED] = component.to_bits(KEPT)
    return bits


def _distinct_values(rng: RandomState, shape: Axes, component: Component) -> Array:
    """Values that repeat only when the type runs out of them, so that a wrong address shows."""
    if component.dtype.itemsize == 4:
        # From 1.0 upwards as a float; an odd multiplier permutes the low bits.
        scrambled = np.arange(prod(shape), dtype=np.int64) * (2 * rng.randint(2**20, 2**21) + 1)
        bits = (0x3F800000 + scrambled % 2**26).astype(np.uint32)
        return bits.view(component.dtype).reshape(shape)
    return np.resize(rng.permutation(_ordinary_bits(component)), shape).view(component.dtype)


@cache
def _ordinary_bits(component: Component) -> Array:
    """Every value but zero, poison, the sentinel, KEPT, and floats that a load need not keep."""
    bits = np.arange(1, np.iinfo(component.bits).max, dtype=component.bits)
    bits = bits[(bits != component.sentinel) & (bits != component.to_bits(KEPT))]
    if not component.is_float:
        return np.asarray(bits)
    exponent_mask = component.to_bits(np.inf)
    exponent = bits & exponent_mask
    return np.asarray(bits[(exponent != 0) & (exponent != exponent_mask)])


def _origin(batch: TensorBatch, traced: AddressTrace, row: int, column: int) -> Origin:
    at = batch.untiled(row, column)
    if traced.state[at] != ElementState.READ:
        return {"state": str(ElementState(traced.state[at]))}
    return {"block": [int(x[at]) for x in traced.block_coord], "index": int(traced.index[at])}


def _spell_coordinates(record: Array) -> str:
    numbers = [f"{n:#x}" if n >= 2**24 else str(n) for n in record.tolist()]
    rank = len(numbers) // 2
    return f"({', '.join(numbers[:rank])}; {', '.join(numbers[rank:-1])}) block {numbers[-1]}"
