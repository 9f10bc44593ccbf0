"""Where the reference is a product, replays the mistakes that are known of any GEMM."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.checking.bounds import stored_in
from coopcheck.explain.causes.miss import Miss
from coopcheck.model.buffers import Placement
from coopcheck.model.jobs import Cause, Observation
from coopcheck.model.meaning import NamedTensor
from coopcheck.numerics.arithmetic import Arithmetic
from coopcheck.numerics.mistakes.product import explain_product
from coopcheck.numerics.mistakes.wrong_output import Reading
from coopcheck.numerics.operand import Operand

# The replays see each buffer decoded to this type, and the output as computed without rounding.
WIDE = COMPONENTS["f64"]
ARITHMETIC = Arithmetic(accumulator=WIDE, precision=COMPONENTS["f32"])


def explain(miss: Miss) -> Cause | None:
    product = miss.structure and miss.structure.product()
    if not product or miss.execution.outcome.sampled is not None:
        return None
    a, b = miss.inputs[product.left.name], miss.inputs[product.right.name]
    left = _operand("A", a, product.left.indices)
    right = _operand("B", b, product.right.indices)
    result = _operand("C", miss.tensor, product.places)
    if not (left and right and result):
        return None
    paddings = dict.fromkeys([miss.plan_run.buffers, miss.plan_run.plan.buffers(0)])
    seen = [_observed(miss, a, b, buffers) for buffers in paddings]
    cause = explain_product(
        Reading(left, right, result, ARITHMETIC), False, miss.execution.job, seen
    )
    names = f"A is {product.texts[0]}, B is {product.texts[1]}, C is {miss.tensor.name}"
    return cause and replace(cause, text=f"{cause.text} ({names})")


def _operand(name: str, tensor: NamedTensor, indices: Array) -> Operand | None:
    positions = tensor.positions().ravel()[indices]
    batches, rows, columns = positions.shape
    first = int(positions[0, 0, 0])
    ends = positions[1:, 0, 0], positions[0, 1:, 0], positions[0, 0, 1:]
    batch_stride, down, across = (int(each[0]) - first if each.size else 0 for each in ends)
    by_columns = down == 1 or (rows == 1 and across > 1)
    operand = Operand(
        name=name,
        component=WIDE,
        rows=rows,
        columns=columns,
        batches=batches,
        by_columns=by_columns,
        unit=WIDE.dtype.itemsize,
        size=tensor.placement.size * tensor.per_item,
        offset=first,
        pitch=(across or rows) if by_columns else (down or columns),
        batch_stride=batch_stride,
    )
    for each in (
        operand,
        dataclasses.replace(operand, index=lambda i, j: positions[0][i, j] - first),
    ):
        if np.array_equal(each.positions(each.everything)[..., 0], positions):
            return each
    return None


def _observed(
    miss: Miss, a: NamedTensor, b: NamedTensor, buffers: tuple[bytes, ...]
) -> Observation:
    size, execution = miss.output.placement.size, miss.rerun(buffers)
    whole = dataclasses.replace(miss.output, placement=Placement((size,), (1,), 0, size))
    stored = stored_in(whole, execution.outcome, execution.index_of(whole))
    before = np.full(size, WIDE.sentinel, WIDE.bits).view(WIDE.dtype)
    inputs = (
        x.decoded(np.frombuffer(buffers[x.buffer], x.dtype, x.placement.size)).astype(WIDE.dtype)
        for x in (a, b)
    )
    after = np.where(stored.is_written, stored.values, before)
    return Observation((*(each.tobytes() for each in inputs), before.tobytes()), after.tobytes())
