"""One matrix loaded through a tensor layout and, optionally, a view."""

from typing import ClassVar

import numpy as np
from numpy.random import RandomState

from harness import capabilities
from harness.addressing import rules
from harness.addressing.access import CLAMP_MODES, MAX_RANK, NO_CLIP, Access, Axes, Clamp
from harness.addressing.model import State, Trace, trace
from harness.capabilities import DeviceInfo, Scope, Use
from harness.components import COMPONENTS, Array, Component, ComponentName
from harness.kinds.base import (
    U32,
    Kind,
    Objection,
    ParameterError,
    PerAxis,
    SignedPerAxis,
    TileSide,
    limit_elements,
)
from harness.plan.buffers import Input, Output, Placement
from harness.plan.jobs import Nested, Origin, Plan, initializer, words
from harness.plan.load_jobs import LoadJobs
from harness.verdict import Verdict

KEPT = 77  # what the matrix holds before the load


class TensorLoad(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "tensor"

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
    type: ComponentName = "f16"
    use: Use = "accumulator"
    scope: Scope = "workgroup"

    def __post_init__(self) -> None:
        limit_elements("element_offset", "the offset", self.element_offset)
        for dim in self.dims:
            limit_elements("dims", "one dimension", dim)
        if rules.is_well_formed(self.access):
            limit_elements("dims", "the tensor, with the gaps of its strides,", self.access.extent)
        if np.isnan(COMPONENTS[self.type].from_bits(self.clamp_value)):
            raise ParameterError("clamp_value", "these bits are a NaN, which a load need not keep")

    @property
    def access(self) -> Access:
        return Access(**{name: getattr(self, name) for name in Access.__struct_fields__})

    def objection(self) -> Objection | None:
        access = self.access
        reason = (
            rules.broken_setter_rule(access)
            or rules.broken_alignment_rule(
                self.element_offset * COMPONENTS[self.type].dtype.itemsize
            )
            or rules.broken_element_rule([access], trace([access]))
        )
        return Objection(Verdict.INVALID, reason) if reason else None

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        access, component = self.access, COMPONENTS[self.type]
        stored = Placement.guarded(access.grid, access.block_strides, 256, self.element_offset)
        tensor = Input(_distinct_values(rng, access.grid, component), stored)
        memory = np.frombuffer(tensor.contents(), component.dtype)[stored.offset :]

        traced = trace([access])
        state = traced.state[0]
        kept = np.array(KEPT, component.dtype)
        expected = memory[np.where(state == State.READ, traced.index[0], 0)]
        expected[state == State.CLAMP_VALUE] = component.from_bits(self.clamp_value)
        expected[state == State.CLIPPED] = kept

        result = Placement.matrix(*self.matrix, "aligned")
        arguments = _setter_arguments(access, stored.offset, self.clamp_value)
        loads = LoadJobs(
            device=device,
            component=component,
            size=self.matrix,
            push=(*self.matrix, result.offset, result.pitch, int(kept.view(component.bits))),
            defines={},
            includes={"source": "tensor/source.glsl"},
        )
        defines = _setter_defines(access)
        if self.parameters == "constant":
            defines["CONSTANT_PARAMETERS"] = initializer(arguments)
        features = capabilities.BLOCK_LOADS if self.block else capabilities.TENSOR_LOADS
        file = self.shader or "tensor/load.comp"
        jobs = [
            loads.software(),
            *loads.per_element(self.use),
            loads.hardware(file, defines, features, self.matrix, self.use, self.scope),
        ]
        return Plan(
            [Input.packed(np.array(words(arguments), np.uint32)), tensor],
            Output(component, result, expected),
            jobs,
            lambda row, column: _origin(traced, (0, row, column)),
        )


def _distinct_values(rng: RandomState, shape: Axes, component: Component) -> Array:
    """Values that repeat only when the type runs out of them, so that a wrong address shows."""
    count = int(np.prod(shape))
    if component.dtype.itemsize == 4:
        # From 1.0 upwards as a float; an odd multiplier permutes the low bits.
        scrambled = np.arange(count, dtype=np.int64) * (2 * rng.randint(2**20, 2**21) + 1) % 2**26
        return (0x3F800000 + scrambled).astype(np.uint32).view(component.dtype).reshape(shape)
    bits = np.arange(1, np.iinfo(component.bits).max, dtype=component.bits)  # not 0, not poison
    values = bits[bits != component.sentinel].view(component.dtype)
    if component.is_float:
        values = values[np.isfinite(values)]
        values = values[np.abs(values) >= np.finfo(component.dtype).tiny]
    return np.resize(rng.permutation(values[values != KEPT]), shape)


def _setter_arguments(access: Access, element_offset: int, clamp_value: int) -> list[Nested]:
    """The members of Access in shaders/tensor/access.glsl."""

    def padded(*lists: Axes | None) -> list[Axes]:
        return [(*(values or ()), *[0] * MAX_RANK)[:MAX_RANK] for values in lists]

    return [
        *(element_offset, access.rank, CLAMP_MODES.index(access.clamp), clamp_value),
        *(access.block_after_dims, bool(access.strides)),
        *padded(access.block_size, access.dims, access.strides, access.offset, access.slice_span),
        len(access.view_order) if access.has_view else 0,
        *(bool(access.view_dims), bool(access.view_dims and access.view_strides)),
        *padded(access.view_order, access.view_dims, access.view_strides),
        access.clip or NO_CLIP,
    ]


def _setter_defines(access: Access) -> dict[str, object]:
    order = access.view_order
    view = (len(order), str(bool(access.view_dims)).lower(), *order)
    return {
        "RANK": access.rank,
        "CLAMP": CLAMP_MODES.index(access.clamp),
        "EACH_AXIS(f)": f"EACH_{access.rank}(f)",
        "EACH_VIEW_AXIS(f)": f"EACH_{len(order)}(f)",
        "VIEW": ", ".join(map(str, view)) if access.has_view else None,
        "BLOCK_AFTER_DIMS": access.block_after_dims,
        "HAS_BLOCK": bool(access.block),
        "HAS_STRIDES": bool(access.strides),
        "HAS_VIEW_DIMS": bool(access.view_dims),
        "HAS_VIEW_STRIDES": bool(access.view_strides),
        "HAS_CLIP": bool(access.clip),
    }


def _origin(traced: Trace, at: tuple[int, int, int]) -> Origin:
    state = State(traced.state[at])
    if state != State.READ:
        return {"state": state.name.lower().replace("_", "-")}
    return {"block": [int(x[at]) for x in traced.block_coord], "index": int(traced.index[at])}
