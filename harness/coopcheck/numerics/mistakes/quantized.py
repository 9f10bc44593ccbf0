"""Mistakes in a product whose A is quantized. To the other families, A is its decoded blocks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.model.buffers import Placement
from coopcheck.model.jobs import Cause, Job, Observation
from coopcheck.numerics.addressing.storage import Storage
from coopcheck.numerics.arithmetic import Arithmetic
from coopcheck.numerics.formats import Format
from coopcheck.numerics.mistakes.product import explain_product
from coopcheck.numerics.mistakes.wrong_output import Reading, WrongOutput
from coopcheck.numerics.operand import Operand

F16, F32 = COMPONENTS["f16"], COMPONENTS["f32"]
FIRST_BLOCK = Cause(
    "first-block",
    "the loop over blocks never advances: each row's first block of A is used for all of K",
)


def explain_quantized(
    format: Format,
    storage: Storage,
    a: Placement,
    b: Placement,
    c: Placement,
    exact: bool,
    job: Job,
    observations: Sequence[Observation],
) -> Cause | None:
    def decoded(seen: Observation) -> Observation:
        values = format.decode(np.frombuffer(seen.buffers[0], format.block)).astype(np.float16)
        return Observation((values.tobytes(), *seen.buffers[1:]), seen.output)

    def index(row: Array, column: Array) -> Array:
        block, within = storage.locate(row, column)
        return np.asarray(block * format.values + within)

    def dense(name: str, place: Placement) -> Operand:
        component, (rows, columns) = F32 if name == "C" else F16, place.shape
        return Operand(
            name=name,
            component=component,
            rows=rows,
            columns=columns,
            unit=component.dtype.itemsize,
            offset=place.offset,
            pitch=place.pitch,
            size=place.size,
        )

    values = Placement(
        (storage.m, storage.k), (0, 1), a.offset * format.values, a.size * format.values
    )
    left = replace(dense("A", values), index=index)
    right = Reading(left, dense("B", b), dense("C", c), Arithmetic(accumulator=F32, precision=F32))
    stuck = replace(left, index=lambda row, column: index(row, column % format.values))
    with np.errstate(all="ignore"):
        seen = [decoded(each) for each in observations]
        if WrongOutput(right, exact, job, seen).fits(right.having(stuck)):
            return FIRST_BLOCK
    return explain_product(right, exact, job, seen)
