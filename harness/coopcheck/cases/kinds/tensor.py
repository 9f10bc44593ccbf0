"""One matrix loaded or stored through a tensor layout and, optionally, a view."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, ComponentName
from coopcheck.base.errors import ParameterError
from coopcheck.cases.jobs.newer_extensions import through_maintenance1
from coopcheck.cases.jobs.tensor_batch import Operation, TensorBatch
from coopcheck.cases.jobs.tensor_plans import probe_plan, tensor_plan
from coopcheck.model.capabilities import DeviceInfo, Scope, Use
from coopcheck.model.jobs import Executor, Plan
from coopcheck.model.kind import (
    U32,
    Element,
    Kind,
    Objection,
    PerAxis,
    SignedPerAxis,
    TileSide,
    limit_elements,
    require_inside,
)
from coopcheck.model.verdict import PathName
from coopcheck.numerics.addressing import rules
from coopcheck.numerics.addressing.access import Access, Clamp
from coopcheck.numerics.addressing.model import trace

LAYOUT_KEYS = tuple(name for name in Access.__struct_fields__ if name != "store")


class Tensor(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "tensor"

    operation: Operation = "load"
    matrix: tuple[TileSide, TileSide]
    dims: PerAxis
    block: PerAxis | None = None
    block_after_dims: bool = False
    strides: PerAxis | None = None
    offset: SignedPerAxis | None = None
    span: PerAxis | None = None
    clamp: Clamp = "undefined"
    clamp_value: U32 = 0
    permute: PerAxis | None = None
    view_dims: PerAxis | None = None
    view_strides: PerAxis | None = None
    clip: tuple[U32, U32, U32, U32] | None = None
    element_offset: U32 = 0
    block_bytes: Annotated[int, Meta(ge=2, le=1024, multiple_of=2)] = 16
    type: ComponentName = "f16"
    use: Use = "accumulator"
    scope: Scope = "workgroup"
    probe_at: Element | None = None

    def __post_init__(self) -> None:
        limit_elements("element_offset", "the offset", self.element_offset)
        if self.operation != "probe" and rules.is_well_formed(access := self.access):
            unit = self.block_bytes // 2 if self.operation == "decode" else 1
            largest = max(access.extent, prod(access.grid)) * unit
            limit_elements("dims", "the tensor, with the gaps of its strides,", largest)
        if np.isnan(COMPONENTS[self.type].from_bits(self.clamp_value)):
            raise ParameterError("clamp_value", "these bits are a NaN, which a load need not keep")
        if self.probe_at:
            require_inside("probe_at", self.probe_at, self.matrix)

    @property
    def access(self) -> Access:
        stated = {name: getattr(self, name) for name in LAYOUT_KEYS}
        return Access(**stated, store=self.operation == "store")

    @property
    def deliberate(self) -> tuple[str, ...]:
        return ("late-block-size",) if self.block_after_dims else ()

    @property
    def may_lose_device(self) -> bool:
        return self.is_dangerous(self.access)

    def is_dangerous(self, access: Access) -> bool:
        # NVIDIA 580 sends such a load outside its buffer. A probe reads nothing.
        return access.beyond_edge == "mirror" and 1 in access.dims and self.operation != "probe"

    def objection(self) -> Objection | None:
        access = self.access
        has_callback = self.operation in ("decode", "probe")
        unit = 2 if has_callback else COMPONENTS[self.type].dtype.itemsize
        reason = (
            rules.broken_setter_rule(access)
            or rules.broken_alignment_rule(self.element_offset * unit)
            or rules.broken_element_rule([access], trace([access]))
        )
        return Objection(reason) if reason else None

    def batch(self, accesses: Sequence[Access], operation: Operation) -> TensorBatch:
        """Makes a batch with these accesses in place of the case's own."""
        batch = TensorBatch(
            accesses=accesses,
            operation=operation,
            scope=self.scope,
            clamp_value=self.clamp_value,
            element_offset=self.element_offset,
            block_bytes=self.block_bytes,
            constant=self.parameters == "constant",
            authored=self.shader,
        )
        if operation == "probe":
            return batch
        return dataclasses.replace(batch, component=COMPONENTS[self.type], use=self.use)

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        return through_maintenance1(partial(self.plan, rng), device, PathName.PER_ELEMENT)

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        accesses = [self.access]
        plan = tensor_plan(self.batch(accesses, self.operation), trace(accesses), rng, device)
        return dataclasses.replace(plan, watch=[self.probe_at] if self.probe_at else [])

    def probe(self, device: DeviceInfo, legal: bool) -> Plan | None:
        """An invalid layout has no right coordinates, so the probe only shows some."""
        if self.shader or self.operation == "store" or not rules.has_right_arity(self.access):
            return None
        batch = self.batch([self.access], "probe")
        nothing = np.zeros((*self.matrix, batch.planes), np.uint32)
        plan = probe_plan(batch, device, nothing, np.ones(self.matrix, bool), with_software=False)
        last_row, last_column = self.matrix[0] - 1, self.matrix[1] - 1
        corners = [(0, 0), (0, last_column), (last_row, 0), (last_row, last_column)]
        return dataclasses.replace(plan, watch=[self.probe_at] if self.probe_at else corners)
