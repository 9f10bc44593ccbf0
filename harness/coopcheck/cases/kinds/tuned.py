"""C = A * B by the kernels that `coopcheck bench` times: whole tiles, and no bounds checks."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS
from coopcheck.base.errors import ParameterError
from coopcheck.cases.jobs.room import require_room
from coopcheck.cases.jobs.tuned_jobs import CHUNK_BYTES, Kernel, TunedJobs
from coopcheck.model.buffers import Input, Output, Placement
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.jobs import Executor, Job, Missing, Plan
from coopcheck.model.kind import Data, Depth, Kind, Side, TileSide, limit_product, spelt
from coopcheck.numerics.formats import FORMATS
from coopcheck.numerics.formats.base import QUANTUM
from coopcheck.numerics.product import (
    decoded_product_bound,
    draw_left,
    draw_right,
    product,
    product_bound,
    slack,
)

F16, F32, Q4_K = COMPONENTS["f16"], COMPONENTS["f32"], FORMATS["q4_k"]
TILING_KEYS = ("tile", "part", "invocations", "unroll", "parameters")
CALLBACK_TILE_K = 64


class Tuned(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "tuned"
    family: ClassVar[str] = "gemm"
    same_data: ClassVar[tuple[str, ...]] = ("kernel", *TILING_KEYS)

    m: Side
    n: Side
    k: Depth
    kernel: Kernel
    format: Literal["f16", "q4_k"] = "f16"
    tile: tuple[TileSide, TileSide, TileSide]
    part: tuple[TileSide, TileSide] | None = None
    invocations: Annotated[int, Meta(ge=1, le=1024)] | None = None
    unroll: Annotated[int, Meta(ge=1, le=32)] = 1
    data: Data = "exact"
    padding: Literal["aligned", "none"] = "aligned"

    def __post_init__(self) -> None:
        limit_product(self.m, self.n, self.k)
        self._check_tiling()
        step = Q4_K.values if self._is_quantized else self.tile[2]
        for key, unit in zip("mnk", (*self.tile[:2], step * self.unroll), strict=True):
            if getattr(self, key) % unit:
                raise ParameterError(key, f"must be a multiple of {unit} for this tiling")

    def _check_tiling(self) -> None:
        needed = "invocations" if self.kernel == "nv2" else "part"
        if getattr(self, needed) is None:
            raise ParameterError(needed, f"missing; the {self.kernel} kernel needs it")
        for key in ["part"] if self.kernel == "nv2" else ["invocations", "unroll"]:
            if key in self.stated():
                raise ParameterError(key, f"the {self.kernel} kernel has no such setting")
        if any(side < 16 or side.bit_count() != 1 for side in self.tile):
            raise ParameterError("tile", "each side must be a power of two, from 16")
        if self.part and (self.tile[0] % self.part[0] or self.tile[1] % self.part[1]):
            raise ParameterError("part", "must divide the tile")
        if self.kernel == "nv2-subgroup" and not self._is_quantized:
            raise ParameterError("kernel", "nv2-subgroup is only for Q4_K")
        has_callback = self._is_quantized and self.kernel.startswith("nv2")
        if has_callback and self.tile[2] != CALLBACK_TILE_K:
            raise ParameterError("tile", f"the callbacks decode {CALLBACK_TILE_K} columns a tile")

    @property
    def _is_quantized(self) -> bool:
        return self.format != "f16"

    @property
    def tiling(self) -> str:
        """Spelt as in an id."""
        stated = self.stated()
        return ",".join(f"{key}={spelt(stated[key])}" for key in TILING_KEYS if key in stated)

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        sizes = zip(self._placements(), self._item_bytes, strict=True)
        require_room(device.info, *(placement.size * item for placement, item in sizes))
        return self.plan(rng, device.info)

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        exact, (a, b, c) = self.data == "exact", self._placements()
        if self._is_quantized:
            blocks = Q4_K.draw(rng, self.m * self.k // Q4_K.values, exact)
            stored, left = blocks.reshape(a.shape), Q4_K.decode(blocks).reshape(self.m, self.k)
        else:
            stored = left = draw_left(rng, self.m, self.k, F16, F32, exact)
        quantum = QUANTUM if self._is_quantized else 1
        right = draw_right(rng, left, self.n, F16, F32, quantum if exact else None)
        bound = decoded_product_bound if self._is_quantized else product_bound
        output = Output(
            F32,
            c,
            product(left, right),
            None if exact else bound(left, right, F32),
            slack=slack(quantum) if exact else None,
        )
        jobs = self._jobs(device)
        return Plan(
            [Input(stored, a), Input(right.T, b)],
            output,
            [jobs.control(), jobs.tuned()],
            lambda row, column: {"index": row * c.pitch + column},
        )

    def job(self, device: DeviceInfo) -> Job | Missing:
        """The kernel under test alone. It needs no data."""
        return self._jobs(device).tuned()

    def _placements(self) -> tuple[Placement, Placement, Placement]:
        a = Placement.matrix(self.m, self.k, self.padding)
        if self._is_quantized:
            blocks = self.k // Q4_K.values
            a = Placement.guarded(
                (self.m, blocks), (blocks if self.padding == "none" else blocks + 1, 1), blocks
            )
        b = Placement.matrix(self.n, self.k, self.padding)
        return a, b, Placement.matrix(self.m, self.n, self.padding)

    @property
    def _item_bytes(self) -> tuple[int, int, int]:
        return Q4_K.block.itemsize if self._is_quantized else 2, 2, 4

    def _jobs(self, device: DeviceInfo) -> TunedJobs:
        chunks = [
            count * size // CHUNK_BYTES
            for placement, size in zip(self._placements(), self._item_bytes, strict=True)
            for count in (placement.offset, placement.pitch)
        ]
        return TunedJobs(
            device=device,
            kernel=self.kernel,
            quantized=self._is_quantized,
            tile=self.tile,
            part=self.part or self.tile[:2],
            invocations=self.invocations or 0,
            unroll=self.unroll,
            parameters=(self.m, self.n, self.k, *chunks),
            constant=self.parameters == "constant",
            authored=self.shader,
        )
