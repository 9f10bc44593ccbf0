"""Seeded faults: one edit to a built-in shader, a case that it breaks, and what must be said.

No Mutant leaves its buffers, so they are safe to record on a real GPU.
"""

import shutil
from dataclasses import dataclass

from coopcheck.base.resources import SHADERS
from coopcheck.model.disagreement import Symptom
from tests.support import make_case


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    old: str
    new: str
    parameters: dict
    symptom: Symptom
    count: int | None = None  # where it follows from the edit alone
    mistake: str | None = None

    @property
    def case(self):
        return make_case(id=f"mutant/{self.name}", **self.parameters)

    def source(self):
        return edited(self.file, self.old, self.new)

    def shader_tree(self, folder):
        """The built-in shaders with this fault in them, as a faulty driver would run them."""
        tree = shutil.copytree(SHADERS, folder / self.name)
        (tree / self.file).write_text(self.source())
        return tree


def edited(file, old, new):
    text = (SHADERS / file).read_text()
    assert text.count(old) == 1, f"{old!r} must occur once in {file}"
    return text.replace(old, new)


PLAIN = {"kind": "gemm", "m": 21, "n": 19, "k": 37}
KHR = PLAIN | {"kernel": "khr"}
NV2 = PLAIN | {"kernel": "nv2", "tile": [32, 32, 16]}
TENSOR = {"kind": "tensor", "matrix": [32, 32], "dims": [40, 50], "span": [32, 32]}
DECODE = {"kind": "decode", "m": 32, "k": 512}
TILED_STORE = "if (row < p.m && column < p.n) c[c_index(row, column)] = ACCUMULATOR(sum);"

ANY_DEVICE = [
    Mutant(
        "one-wrong-element",
        "gemm/tiled.comp",
        "ACCUMULATOR(sum)",
        "ACCUMULATOR(sum + (row == 9 && column == 17 ? 1 : 0))",
        PLAIN,
        Symptom.WRONG_VALUE,
        1,
    ),
    Mutant(
        "last-column-not-stored",
        "gemm/tiled.comp",
        "column < p.n)",
        "column + 1 < p.n)",
        PLAIN,
        Symptom.NEVER_WRITTEN,
        21,
    ),
    Mutant(
        "store-past-the-row",
        "gemm/tiled.comp",
        "column < p.n)",
        "column <= p.n)",
        PLAIN,
        Symptom.WROTE_OUTSIDE,
        21,
    ),
    Mutant(
        "store-before-the-matrix",
        "gemm/tiled.comp",
        TILED_STORE,
        TILED_STORE + "\nif (row + column == 0) c[p.c_offset - 1] = ACCUMULATOR(0);",
        PLAIN | {"padding": "none"},
        Symptom.WROTE_OUTSIDE,
        1,
    ),
    Mutant(
        "unguarded-k-tile",
        "gemm/tiled.comp",
        "a_or_zero(row, k0 + x)",
        "a_element(row, k0 + x)",
        PLAIN,
        Symptom.READ_PADDING,
        21 * 19,
    ),
    Mutant(
        "integer-padding-read",
        "gemm/tiled.comp",
        "    SUM sum = SUM(0);",
        "    SUM sum = row == 2 ? a_element(row, p.k) : SUM(0);",
        PLAIN | {"type": "s8"},
        Symptom.READ_PADDING,
        19,
    ),
    Mutant(
        "nan-that-is-not-padding",
        "gemm/tiled.comp",
        "ACCUMULATOR(sum)",
        "ACCUMULATOR(row == 3 ? uintBitsToFloat(0x7FC00000u) : sum)",
        PLAIN,
        Symptom.WRONG_VALUE,
        19,
    ),
    Mutant(
        "transposed-load",
        "gemm/khr.comp",
        "k0, p.a_pitch, ROW_MAJOR",
        "k0, p.a_pitch, gl_CooperativeMatrixLayoutColumnMajor",
        KHR | {"m": 32, "n": 32, "k": 32, "padding": "none"},
        Symptom.WRONG_VALUE,
    ),
    Mutant(
        "last-k-tile-lost",
        "gemm/khr.comp",
        "k0 < p.k; k0 +=",
        "k0 + TILE_K <= p.k; k0 +=",
        KHR | {"k": 129},
        Symptom.WRONG_VALUE,
        21 * 19,
    ),
    Mutant(
        "f32-sum-rounded-to-f16",
        "gemm/tiled.comp",
        "ACCUMULATOR(sum)",
        "ACCUMULATOR(uintBitsToFloat(floatBitsToUint(sum) & 0xFFFFE000u))",
        PLAIN | {"data": "random"},
        Symptom.WRONG_VALUE,
    ),
    Mutant(
        "per-element-coordinates-swapped",
        "load/per_element.comp",
        "row + r, column + s",
        "row + s, column + r",
        TENSOR,
        Symptom.WRONG_VALUE,
    ),
    Mutant(
        "per-element-wrong-block",
        "load/per_element.comp",
        "row + r, column + s",
        "row + r, (column + s) % 256",
        DECODE,
        Symptom.WRONG_VALUE,
    ),
]

TENSOR_HARDWARE = [
    Mutant(
        "nv2-dimension-is-the-pitch",
        "gemm/nv2.comp",
        "row_major(p.m, p.k, p.a_pitch)",
        "row_major(p.m, p.a_pitch, p.a_pitch)",
        NV2,
        Symptom.READ_PADDING,
        21 * 19,
        "read-past-k",
    ),
    Mutant(
        "nv2-store-one-row-short",
        "gemm/nv2.comp",
        "row_major(p.m, p.n, p.c_pitch)",
        "row_major(p.m - 1, p.n, p.c_pitch)",
        NV2,
        Symptom.NEVER_WRITTEN,
        19,
        "partial-tile",
    ),
    Mutant(
        "nv2-store-one-column-long",
        "gemm/nv2.comp",
        "row_major(p.m, p.n, p.c_pitch)",
        "row_major(p.m, p.n + 1, p.c_pitch)",
        NV2,
        Symptom.WROTE_OUTSIDE,
        21,
        "partial-tile",
    ),
    Mutant(
        "clamp-value-ignored",
        "tensor/setters.glsl",
        "ACCESS.clamp_value)",
        "0)",
        TENSOR | {"offset": [11, 0], "clamp": "constant", "clamp_value": 0x3C00},
        Symptom.WRONG_VALUE,
        3 * 32,
    ),
    Mutant(
        "decode-stuck-in-first-block",
        "decode/by_tensor.glsl",
        "row, SPAN_0, k0, SPAN_1",
        "row, SPAN_0, k0 % 256, SPAN_1",
        DECODE,
        Symptom.WRONG_VALUE,
    ),
]

# For lavapipe only, where it is a segmentation fault.
WILD_POINTER = """#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference) buffer Wild { uint word; };
void main() { Wild(uvec2(16 * gl_NumWorkGroups.z, 0)).word = 1; }
"""
