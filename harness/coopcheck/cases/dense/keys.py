"""The keys of a `gemm` case, with their types and defaults."""

from typing import Annotated, Literal

from msgspec import Meta

from coopcheck.cases.dense.arrange import Complex, Count, Order
from coopcheck.model.buffers import Padding
from coopcheck.model.kind import U32, Depth, Expressions, Kind, Side, Texts, TileSide

Type = Literal["f16", "bf16", "f32", "e4m3", "e5m2", "s8", "u8"]
Factor = Annotated[float, Meta(ge=-(2**14), le=2**14)]
Pair = tuple[U32, U32]


class GemmKeys(Kind, frozen=True, kw_only=True):
    m: Side
    n: Side
    k: Depth
    kernel: Literal["plain", "khr", "nv2"] = "plain"
    type: Type = "f16"
    accumulator: Literal["f16", "bf16", "f32", "s32", "u32"] | None = None
    tile: tuple[TileSide, TileSide, TileSide] | None = None
    data: Literal["exact", "random", "large"] = "exact"
    padding: Padding = "aligned"

    b_type: Type | None = None
    complex: Complex | None = None
    batch: Annotated[int, Meta(ge=1, le=2**14)] = 1
    alpha: Factor = 1.0
    beta: Factor = 0.0
    saturate: bool = False
    chain: Annotated[int, Meta(ge=1, le=8)] = 1

    order: Order = "row-major"
    transpose_a: bool = False
    transpose_b: bool = False
    a_order: Order | None = None
    b_order: Order | None = None
    c_order: Order | None = None
    a_pitch: Count | None = None
    b_pitch: Count | None = None
    c_pitch: Count | None = None
    a_pitch_bytes: Count | None = None
    b_pitch_bytes: Count | None = None
    c_pitch_bytes: Count | None = None
    a_offset: Count | None = None
    b_offset: Count | None = None
    c_offset: Count | None = None
    a_batch_stride: Count | None = None
    b_batch_stride: Count | None = None
    c_batch_stride: Count | None = None
    a_within: Pair | None = None
    b_within: Pair | None = None
    c_within: Pair | None = None
    a_at: Pair | None = None
    b_at: Pair | None = None
    c_at: Pair | None = None
    a_index: str | None = None
    b_index: str | None = None
    c_index: str | None = None
    a_file: str | None = None
    b_file: str | None = None
    c_file: str | None = None

    loop: Literal["runtime", "specialized", "literal", "unrolled"] | None = None
    load: Literal["storage", "shared"] | None = None
    subgroup_size: Literal[1, 2, 4, 8, 16, 32, 64, 128] | None = None
    invocations: Annotated[int, Meta(ge=1, le=1024)] | None = None
    robust: bool = False
    optimised: bool = False

    bindings: Texts | None = None
    push: Expressions | None = None
    addresses: Texts | None = None
    groups: Expressions | None = None
    constants: Texts | None = None
    defines: Texts | None = None
    include: Texts | None = None
