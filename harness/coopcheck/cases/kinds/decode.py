"""A quantized matrix through a decode callback: as a bare load or, given `n`, inside a GEMM."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.errors import ParameterError
from coopcheck.cases.jobs.gemm_jobs import GemmJobs, parameters
from coopcheck.cases.jobs.load_jobs import LoadJobs
from coopcheck.cases.jobs.newer_extensions import (
    VECTOR_WIDTH,
    through_maintenance1,
    with_vector_decode,
)
from coopcheck.cases.jobs.room import require_room
from coopcheck.cases.jobs.tensor_batch import TensorBatch
from coopcheck.cases.jobs.tensor_plans import probe_plan
from coopcheck.model import capabilities
from coopcheck.model.buffers import Input, Output, Placement, round_up
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.jobs import Executor, Nested, Plan, initializer, words
from coopcheck.model.kind import (
    U32,
    Data,
    Depth,
    Element,
    Kind,
    Objection,
    Side,
    limit_product,
    require_inside,
)
from coopcheck.model.verdict import PathName
from coopcheck.numerics.addressing.access import Access
from coopcheck.numerics.addressing.storage import Order, Storage, misreading, suggest_fix, tile_rows
from coopcheck.numerics.formats import FORMATS, Format
from coopcheck.numerics.formats.base import QUANTUM
from coopcheck.numerics.mistakes.quantized import explain_quantized
from coopcheck.numerics.product import (
    decoded_product_bound,
    draw_right,
    f16_rounding_bound,
    product,
    slack,
)

TileSide = Annotated[int, Meta(ge=8, le=256, multiple_of=8)]
Pair = tuple[U32, U32]
TILE_N = 32
MAX_PROBED = 2**21
F16, F32 = COMPONENTS["f16"], COMPONENTS["f32"]


class Decode(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "decode"

    format: str = "q4_k"
    m: Side
    k: Depth
    n: Side | None = None
    storage: Order = "row-major"
    padding_blocks: Annotated[int, Meta(ge=0, le=1024)] = 0
    tile: tuple[TileSide, TileSide] = (32, 64)  # rows, and columns along K
    data: Data = "exact"
    # The shader's tensor layout, where it differs from the one that reads this storage.
    block: Pair | None = None
    block_after_dims: bool = False
    dims: Pair | None = None
    strides: Pair | None = None
    span: Pair | None = None
    permute: Pair | None = None
    probe_at: Element | None = None  # report the callback's coordinates instead of its values

    def __post_init__(self) -> None:
        if self.format not in FORMATS or not self._format.callback:
            known = ", ".join(format.name for format in FORMATS.values() if format.callback)
            raise ParameterError(
                "format", f"no built-in callback for {self.format!r}; choose from {known}"
            )
        if self.k % self._format.values:
            raise ParameterError(
                "k", f"{self.k} is not a whole number of blocks of {self._format.values}"
            )
        limit_product(self.m, self.n or 1, self.k)
        if self.probe_at:
            if self.m * self.k > MAX_PROBED or self.n:
                cause = f"only a bare load of at most {MAX_PROBED:,} elements can be probed"
                raise ParameterError("probe_at", cause)
            require_inside("probe_at", self.probe_at, (self.m, self.k))

    @property
    def _format(self) -> Format:
        return FORMATS[self.format]

    @property
    def _storage(self) -> Storage:
        return Storage(self.m, self.k, self._format.values, self.storage, self.padding_blocks)

    @property
    def _layout(self) -> Access:
        names = ("block", "block_after_dims", "dims", "strides", "span", "permute")
        stated = {name: getattr(self, name) for name in names if getattr(self, name)}
        return replace(self._storage.layout(self.tile), **stated)

    @property
    def is_slow(self) -> bool:
        return self.n is not None

    def objection(self) -> Objection | None:
        # A layout that misreads is never dispatched: its callback could get a wild pointer.
        if not (found := misreading(self._layout, self._storage)):
            return None
        fix = tuple(suggest_fix(self._layout, self._storage))
        return Objection(found.reason, fix, found.legal)

    def probe(self, device: DeviceInfo, legal: bool) -> Plan | None:
        return self._probe_plan(device, legal) if self.m * self.k <= MAX_PROBED else None

    def _probe_plan(self, device: DeviceInfo, legal: bool) -> Plan:
        """Compares the coordinates in every tile with those that the storage calls for."""
        rows = [tiles for _, tiles in tile_rows(self._layout, self._storage)]
        batch = TensorBatch(
            accesses=[tile for tiles in rows for tile in tiles],
            operation="probe",
            block_bytes=self._format.block.itemsize,
            across=len(rows[0]),
        )
        row, column = np.indices(batch.output_shape)
        due = np.stack(self._storage.coordinates(row, column), axis=2)
        beyond = (row >= self.m) | (column >= self.k)
        plan = probe_plan(batch, device, due, beyond, with_software=legal)
        watch = [self.probe_at] if self.probe_at else []
        return dataclasses.replace(plan, k_tile=self.tile[1], watch=watch)

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        shapes = [(self.k, self.n, 2), (self.m, self.n, 4)] if self.n else [(self.m, self.k, 2)]
        require_room(
            device.info, *(Placement.matrix(*s[:2], "aligned").size * s[2] for s in shapes)
        )
        plan = through_maintenance1(partial(self.plan, rng), device, PathName.PER_ELEMENT)
        # The values of one call are neighbours on the layout's last axis, within one block.
        if self.shader or self.probe_at or self._layout.block_size[-1] % VECTOR_WIDTH:
            return plan
        return with_vector_decode(plan, device)

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        if self.probe_at:
            return self._probe_plan(device, legal=True)
        shape = (self.m, self.k // self._format.values)
        blocks = self._format.draw(rng, shape[0] * shape[1], self.data == "exact")
        a = Input(blocks.reshape(shape), Placement.guarded(shape, self._storage.block_steps, 1))
        decoded = self._format.decode(blocks).reshape(self.m, self.k)
        if self.n is None:
            return self._load_plan(device, a, decoded)
        return self._gemm_plan(rng, device, a, decoded, self.n)

    def _load_plan(self, device: DeviceInfo, a: Input, decoded: Array) -> Plan:
        size = (round_up(self.m, self.tile[0]), round_up(self.k, self.tile[1]))
        expected = np.pad(decoded, ((0, size[0] - self.m), (0, size[1] - self.k)))
        c = Placement.matrix(*size, "aligned")
        values = self._parameters(a, (0, 0), c)
        loads = LoadJobs(
            device=device,
            component=F16,
            size=size,
            push=words(values),
            defines=self._defines(),
            includes={"source": "decode/source.glsl", "callback": str(self._format.callback)},
            addresses=(0,),
            authored=self.shader,
        )
        defines = {
            "CLAMP": int(self._layout.clamp == "constant"),
            "CONSTANT_PARAMETERS": self.parameters == "constant" and initializer(values),
        }
        file = "decode/load.comp"
        jobs = [
            loads.software(),
            *loads.per_element("a"),
            loads.hardware(file, defines, capabilities.BLOCK_LOADS, self.tile, "a", "workgroup"),
        ]
        bound = None if self.data == "exact" else f16_rounding_bound(expected)
        return Plan(
            [a], Output(F16, c, expected, bound), jobs, self._storage.origin, k_tile=self.tile[1]
        )

    def _gemm_plan(
        self, rng: RandomState, device: DeviceInfo, a: Input, decoded: Array, n: int
    ) -> Plan:
        exact = self.data == "exact"
        right = draw_right(rng, decoded, n, F16, F32, QUANTUM if exact else None)
        bound = None if exact else decoded_product_bound(decoded, right, F32)
        b, c = Placement.matrix(self.k, n, "aligned"), Placement.matrix(self.m, n, "aligned")
        gemm = GemmJobs(
            device=device,
            k=self.k,
            c=c,
            element=F16,
            accumulator=F32,
            parameters=self._parameters(a, (b.offset, b.pitch), c),
            constant=self.parameters == "constant",
            authored=self.shader,
            defines=self._defines(),
            includes={"callback": str(self._format.callback)},
            addresses=(0,),
        )
        tile = (self.tile[0], TILE_N, self.tile[1])
        jobs = [gemm.control(), *gemm.per_element(), *gemm.nv2(tile, capabilities.BLOCK_LOADS)]
        output = Output(
            F32, c, product(decoded, right), bound, slack=slack(QUANTUM) if exact else None
        )
        explain = partial(explain_quantized, self._format, self._storage, a.placement, b, c, exact)
        return Plan([a, Input(right, b)], output, jobs, gemm.origin, explain=explain)

    def _parameters(self, a: Input, b: tuple[int, int], c: Placement) -> Sequence[Nested]:
        place = (a.placement.offset, self._storage.pitch)
        sizes = parameters(self.m, self.n or 0, self.k, place, b, c)
        return [*sizes, self._layout.dims, self._layout.block_strides]

    def _defines(self) -> dict[str, object]:
        layout = self._layout
        return {
            "QUANTIZED": True,
            "BLOCK_VALUES": self._format.values,
            "BLOCK_BYTES": self._format.block.itemsize,
            "K_MAJOR": self.storage == "k-major",
            "BLOCK_0": layout.block_size[0],
            "BLOCK_1": layout.block_size[1],
            "BLOCK_AFTER_DIMS": layout.block_after_dims,
            "SPAN_0": layout.slice_span[0],
            "SPAN_1": layout.slice_span[1],
            "HAS_STRIDES": bool(layout.strides),
            "TRANSPOSED": layout.view_order == (1, 0),
        }
