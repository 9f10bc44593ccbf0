"""C = A * B with dense operands: plain shaders, KHR at subgroup scope, NV2 at workgroup scope."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from numpy.random import RandomState

from harness import capabilities
from harness.capabilities import DeviceInfo
from harness.components import COMPONENTS
from harness.kinds.base import Data, Depth, Kind, ParameterError, Side, TileSide, limit_product
from harness.plan.buffers import Input, Output, Padding, Placement
from harness.plan.gemm_jobs import GemmJobs, parameters
from harness.plan.jobs import Job, Missing, Plan
from harness.plan.product import draw_left, draw_right, product, product_bound

NV2_TILE = (64, 64, 32)


class Gemm(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "gemm"

    m: Side
    n: Side
    k: Depth
    kernel: Literal["plain", "khr", "nv2"] = "plain"
    type: Literal["f16", "f32", "s8", "u8"] = "f16"
    accumulator: Literal["f16", "f32", "s32", "u32"] | None = None
    tile: tuple[TileSide, TileSide, TileSide] | None = None
    data: Data = "exact"
    padding: Padding = "aligned"

    def __post_init__(self) -> None:
        limit_product(self.m, self.n, self.k)
        allowed = ["f16", "f32"] if self.type == "f16" else [COMPONENTS[self.type].widened]
        if self.accumulator not in (None, *allowed):
            raise ParameterError("accumulator", f"{self.type} is summed in {' or '.join(allowed)}")
        if self.tile and self.kernel == "plain":
            raise ParameterError("tile", "the plain kernels have a fixed tile")

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        element = COMPONENTS[self.type]
        accumulator = COMPONENTS[self.accumulator or element.widened]
        exact = self.data == "exact" or not element.is_float
        left = draw_left(rng, self.m, self.k, element, accumulator, exact)
        right = draw_right(rng, left, self.n, element, accumulator, 1 if exact else None)
        bound = None if exact else product_bound(left, right, accumulator)

        a = Placement.matrix(self.m, self.k, self.padding)
        b = Placement.matrix(self.k, self.n, self.padding)
        c = Placement.matrix(self.m, self.n, self.padding)
        gemm = GemmJobs(
            device=device,
            k=self.k,
            c=c,
            element=element,
            accumulator=accumulator,
            parameters=parameters(
                self.m, self.n, self.k, (a.offset, a.pitch), (b.offset, b.pitch), c
            ),
            constant=self.parameters == "constant",
            authored=self.shader,
        )
        output = Output(accumulator, c, product(left, right), bound)
        return Plan([Input(left, a), Input(right, b)], output, self._jobs(gemm), gemm.origin)

    def _jobs(self, gemm: GemmJobs) -> Sequence[Job | Missing]:
        if self.kernel == "plain":
            return gemm.plain()
        if self.kernel == "khr":
            return [gemm.control(), *gemm.khr(self.tile)]
        return [gemm.control(), *gemm.nv2(self.tile or NV2_TILE, capabilities.TENSOR_LOADS)]
