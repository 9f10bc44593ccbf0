"""Seeded mistakes in a product, and what each must be called. The names are model-labelled."""

from pathlib import Path

KERNEL = Path(__file__).parent / "kernels" / "strided.comp"
PUSH = ["m", "n", "k", "a_pitch", "b_pitch", "c_pitch"]
PUSH += ["a_batch_stride", "b_batch_stride", "c_batch_stride", "a_offset", "alpha", "beta"]
OWN = {
    "kind": "gemm",
    "m": 21,
    "n": 19,
    "k": 37,
    "bindings": ["C", "-", "A", "B"],
    "push": PUSH,
    "groups": ["ceil(n / 16)", "ceil(m / 4)", "batch"],
    "constants": ["7 = 16"],
    "defines": ["NARROW={element}", "WIDE={accumulator}"],
}
A, B, C = "i * lda + t", "t * ldb + j", "i * ldc + j"
ADD, LOOP, GUARD = "sum += x * y", "t < K; ++t", "i >= M || j >= N"


def pushing(old, new):
    return {"push": [new if each == old else each for each in PUSH]}


# name: (edits, keys, the mistake's name, words of the cause)
OWN_KERNEL = {
    "a-transposed": ({A: "t * lda + i"}, {}, "transposed", "A is transposed"),
    "b-transposed-packed": ({B: "j * K + t"}, {"padding": "none"}, "transposed", "B is transposed"),
    "c-transposed": ({C: "j * ldc + i"}, {}, "transposed", "the result C is transposed"),
    "c-transposed-tall": ({C: "j * M + i"}, {"m": 40}, "transposed", "the result C is transposed"),
    "transpose-ignored": ({}, {"transpose_b": True}, "transposed", "B is transposed"),
    "wrong-order": ({}, {"order": "column-major", "m": 19, "k": 19}, "major-order", "A, B and C"),
    "two-orders": ({A: "t * lda + i", B: "j * ldb + t"}, {}, "major-order", "A and B"),
    "pitch-ignored": ({A: "i * K + t"}, {}, "pitch-ignored", "pitch of A is ignored"),
    "c-pitch-ignored": ({C: "i * N + j"}, {}, "pitch-ignored", "pitch of C is ignored"),
    "bytes-given": ({}, pushing("b_pitch", "b_pitch_bytes"), "pitch-in-bytes", "of B is given in"),
    "c-bytes-given": ({}, pushing("c_pitch", "c_pitch_bytes"), "pitch-in-bytes", "of C is given"),
    "bytes-expected": ({A: "i * lda / 2 + t"}, {}, "pitch-in-bytes", "of A counts elements"),
    "other-pitch": ({B: "t * lda + j"}, {}, "pitch-mixed-up", "pitch of A is used for B"),
    "batch-packed": ({"z * stride_a": "z * M * lda"}, {"batch": 3}, "batch-stride", "A is assumed"),
    "batch-forgotten": ({"z * stride_b": "0"}, {"batch": 2}, "batch-stride", "the first of B"),
    "offset-ignored": ({"a[a_start + ": "a["}, {}, "offset-ignored", "offset of A"),
    "last-term": ({LOOP: "t < K - 1; ++t"}, {}, "terms-dropped", "term 36 of K = 37 is dropped"),
    "k-remainder": ({LOOP: "t < K / 16 * 16; ++t"}, {}, "terms-dropped", "terms 32 to 36 of"),
    "random-term": ({"t = 0": "t = 1"}, {"data": "random"}, "terms-dropped", "term 0 of"),
    "odd-terms": ({LOOP: "t < K; t += 2"}, {}, "terms-dropped", "index mod 2 is 1"),
    "middle-tile": ({ADD: f"if (t / 8 != 2) {ADD}"}, {}, "terms-dropped", "terms 16 to 23"),
    "thin": ({LOOP: "t < K - 2; ++t"}, {"m": 3, "n": 1, "k": 999}, "terms-dropped", "997 to 998"),
    "doubled": ({ADD: f"{ADD} * (t < 4 ? 2 : 1)"}, {"type": "u8"}, "terms-doubled", "terms 0 to 3"),
    "k-overrun": ({LOOP: "t < 48; ++t"}, {}, "read-past-k", "past the end of K"),
    "groups-floored": ({}, {"groups": ["n // 16", "m // 4"]}, "partial-tile", "row 20 and columns"),
    "no-guard": ({GUARD: "false"}, {}, "partial-tile", "written as 24x32"),
    "no-guard-packed": ({GUARD: "j >= N"}, {"padding": "none"}, "partial-tile", "written as 24x19"),
    "one-batch": ({}, {"batch": 3, "groups": [2, 6]}, "never-stored", "batches 1 to 2"),
    "adds-to-c": ({"beta == 0 ? WIDE(0) : beta *": ""}, {}, "never-stored", "first contents"),
    "no-alpha": ({"alpha * sum": "sum"}, {"alpha": 0.5, "beta": 2}, "scaling", "alpha is ignored"),
    "no-beta": ({"beta == 0": "true"}, {"beta": -1}, "scaling", "beta is ignored"),
    "f16-overflow": (
        {ADD: "sum = float(float16_t(sum) + float16_t(x) * float16_t(y))"},
        {"data": "large"},
        "accumulator-overflow",
        "inf where",
    ),
    "f16-sums": (
        {ADD: "sum = float(float16_t(sum) + float16_t(x * y))"},
        {"k": 12},
        "precision",
        "summed in f16",
    ),
    "f16-result": (
        {"alpha * sum": "float(float16_t(sum) * float16_t(alpha))"},
        {"k": 12},
        "precision",
        "rounded to",
    ),
    "factors-swapped": (
        {},
        {"alpha": 2, "beta": -1, "push": [*PUSH[:-2], "beta", "alpha"]},
        "scaling",
        "swapped",
    ),
    "wraps-at-16": (
        {"alpha * sum": "int(int16_t(sum))"},
        {"type": "s8"},
        "accumulator-overflow",
        "wrap at 16 bits",
    ),
    "no-saturation": ({}, {"type": "s8", "saturate": True}, "accumulator-overflow", "should sat"),
    "unsigned": ({"x * y": "(x & 255) * y"}, {"type": "s8"}, "signedness", "of A"),
}
# These fit no explanation, though some come close.
UNEXPLAINED = {
    "one-element": ({"alpha * sum": "sum + (i == 9 && j == 17 ? 1 : 0)"}, "row 9, column 17"),
    "only-nans": ({"alpha * sum": "uintBitsToFloat(0x7FFFFFFFu)"}, "all 21 rows"),
    "a-stripe": ({ADD: f"if (t > 0 || i / 8 != 1) {ADD}"}, "rows 8 to 15, all 19 columns"),
    "two-mistakes": ({A: "i * K + t", LOOP: "t < K - 1; ++t"}, "all 21 rows, all 19 columns"),
    "nearly-transposed": ({A: "t * lda + i + (i == 3 && t == 5 ? 1 : 0)"}, "all 21 rows"),
}

# The kinds of fault from public trackers: a built-in shader with it, a case of the default suite
# that catches it, and the mistake's name.
TRACKED = [
    (
        "gemm/batches/view/m=45,kernel=khr,batch=2",
        "gemm/khr.comp",
        "const MatrixStorage s = storage_of(a);",
        "MatrixStorage s = storage_of(a);\ns.start = p.a_offset + own_batch * p.m * p.a_pitch;\n"
        "#define a_or_zero(r, t) (r < p.m && t < p.k ? SUM(a[position_in(s, r, t)]) : 0)",
        "batch-stride",
    ),
    (
        "gemm/khr/whole-tiles/k=32,type=f16,padding=none",
        "gemm/khr.comp",
        "k0, p.a_pitch, ROW_MAJOR",
        "k0, p.a_pitch, COLUMN_MAJOR",
        "transposed",
    ),
    (
        "decode/overrun",
        "gemm/khr.comp",
        '#include "gemm/tiles.glsl"',
        '#include "gemm/tiles.glsl"\n#undef p\n#define p in_whole_tiles()\n'
        "Parameters p { Parameters q = pushed; q.k = (q.k + 127) / 128 * 128; return q; }\n"
        "#define a_or_zero(r, t) a_element(r, t)",
        "read-past-k",
    ),
    (
        "gemm/loops/tall/loop=unrolled",
        "gemm/loop.comp",
        "i < BOUND; i += 2",
        "i + 1 < BOUND; i += 2",
        "terms-dropped",
    ),
    (
        "gemm/compilation/robust/m=37,n=45,kernel=khr",
        "gemm/khr.comp",
        "if (r < p.m && s < p.n) c[",
        "c[",
        "partial-tile",
    ),
    (
        "gemm/batches/narrow/kernel=khr,transpose_b=false",
        "gemm/khr.comp",
        "    store_c(sum, row, column);",
        "    if (column % 32 < gl_WorkGroupSize.x) store_c(sum, row, column);",
        "never-stored",
    ),
    (
        "gemm/scaling/past-f16/k=40,kernel=plain",
        "gemm/tiled.comp",
        "sum += a_tile[y][i] * b_tile[i][x];",
        "sum = float(float16_t(sum) + float16_t(a_tile[y][i]) * float16_t(b_tile[i][x]));",
        "accumulator-overflow",
    ),
    (
        "decode/q4_k-gemm/whole-tiles/k=1024,storage=row-major,data=exact",
        "gemm/khr.comp",
        "ELEMENT(a_or_zero(row + r, k0 + s))",
        "ELEMENT(a_or_zero(row + r, (k0 + s) % 256))",
        "first-block",
    ),
]
