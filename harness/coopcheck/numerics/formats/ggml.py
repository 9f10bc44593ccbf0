"""The other formats that `gguf` decodes, as tables of their fields."""

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import Array
from coopcheck.numerics.formats.base import Format, layout


class Q40(Format):
    name, values, block = "Q4_0", 32, layout("d:f2 qs:16u1")


class Q41(Format):
    name, values, block = "Q4_1", 32, layout("d:f2 m:f2 qs:16u1")


class Q50(Format):
    name, values, block = "Q5_0", 32, layout("d:f2 qh:4u1 qs:16u1")


class Q51(Format):
    name, values, block = "Q5_1", 32, layout("d:f2 m:f2 qh:4u1 qs:16u1")


class Q80(Format):
    name, values, block = "Q8_0", 32, layout("d:f2 qs:32i1")


class Q2K(Format):
    name, values, block = "Q2_K", 256, layout("scales:16u1 qs:64u1 d:f2 dmin:f2")
    sub_block = 16


class Q3K(Format):
    name, values, block = "Q3_K", 256, layout("hmask:32u1 qs:64u1 scales:12u1 d:f2")
    sub_block = 16


class Q5K(Format):
    name, values, block = "Q5_K", 256, layout("d:f2 dmin:f2 scales:12u1 qh:32u1 qs:128u1")
    sub_block = 32
    exact_multiples = (-1, 1)  # 63 * 31 + 63 is as much as f16 holds exactly


class Q6K(Format):
    name, values, block = "Q6_K", 256, layout("ql:128u1 qh:64u1 scales:16i1 d:f2")
    sub_block = 16

    def draw(self, rng: RandomState, count: int, exact: bool) -> Array:
        blocks = super().draw(rng, count, exact)
        if exact:  # 64 * 32 is as much as f16 holds exactly
            blocks["scales"] //= 2
        return blocks


class TQ10(Format):
    name, values, block = "TQ1_0", 256, layout("qs:48u1 qh:4u1 d:f2")


class TQ20(Format):
    name, values, block = "TQ2_0", 256, layout("qs:64u1 d:f2")


class IQ1S(Format):
    name, values, block = "IQ1_S", 256, layout("d:f2 qs:32u1 qh:8u2")
    sub_block = 32


class IQ1M(Format):
    name, values, block = "IQ1_M", 256, layout("qs:32u1 qh:16u1 scales:4u2")
    sub_block = 16

    def set_scales(self, blocks: Array, first: Array, second: Array) -> None:
        # The f16 scale is spread over the top nibbles of the four words.
        bits = first.astype(np.float16).view(np.uint16)[:, None]
        blocks["scales"] = blocks["scales"] & 0x0FFF | (bits >> np.arange(0, 16, 4) & 15) << 12


class IQ2XXS(Format):
    name, values, block = "IQ2_XXS", 256, layout("d:f2 qs:64u1")
    sub_block = 32


class IQ2XS(Format):
    name, values, block = "IQ2_XS", 256, layout("d:f2 qs:32u2 scales:8u1")
    sub_block = 16


class IQ2S(Format):
    name, values, block = "IQ2_S", 256, layout("d:f2 qs:64u1 qh:8u1 scales:8u1")
    sub_block = 16


class IQ3XXS(Format):
    name, values, block = "IQ3_XXS", 256, layout("d:f2 qs:96u1")
    sub_block = 32


class IQ3S(Format):
    name, values, block = "IQ3_S", 256, layout("d:f2 qs:64u1 qh:8u1 signs:32u1 scales:4u1")
    sub_block = 32


class IQ4NL(Format):
    name, values, block = "IQ4_NL", 32, layout("d:f2 qs:16u1")


class IQ4XS(Format):
    name, values, block = "IQ4_XS", 256, layout("d:f2 scales_h:u2 scales_l:4u1 qs:128u1")
    sub_block = 32


class MXFP4(Format):
    name, values, block = "MXFP4", 32, layout("e:u1 qs:16u1")
    scale_fields = ("e",)

    def set_scales(self, blocks: Array, first: Array, second: Array) -> None:
        # The smallest step is half of 2^(e - 127). The scale has no sign, and cannot be 0.
        blocks["e"] = 128 + np.floor(np.log2(np.maximum(np.abs(first), 2.0**-128)))


class NVFP4(Format):
    name, values, block = "NVFP4", 64, layout("d:4u1 qs:32u1")
    sub_block = 16

    def set_scales(self, blocks: Array, first: Array, second: Array) -> None:
        blocks["d"] %= 0x7F

    def is_legal(self, blocks: Array) -> Array:
        # The scales are E4M3 without a sign bit, and 0x7f is a NaN.
        return np.asarray((blocks["d"] < 0x7F).all(axis=1))


class F32(Format):
    """This format is not quantized, but callbacks load it four values at a time."""

    name, values, block = "F32", 4, layout("values:4f4")

    def decode(self, blocks: Array) -> Array:
        return np.array(blocks["values"])

    def set_scales(self, blocks: Array, first: Array, second: Array) -> None:
        blocks["values"] = (blocks["values"].view(np.int32) >> 22) * first[:, None]
