"""Q4_K: eight sub-blocks of 32 four-bit values, each with a six-bit scale and minimum."""

import numpy as np

from coopcheck.base.components import Array
from coopcheck.numerics.formats.base import Format, layout


class Q4K(Format):
    name = "Q4_K"
    values = 256
    sub_block = 32
    block = layout("d:f2 dmin:f2 scales:12u1 qs:128u1")

    def decode(self, blocks: Array) -> Array:
        packed = blocks["scales"]
        first = packed[:, :8].reshape(-1, 2, 4)  # (count, scale or minimum, sub-blocks 0 to 3)
        nibbles = np.stack([packed[:, 8:] % 16, packed[:, 8:] // 16], axis=1)
        six_bits = np.concatenate([first % 64, first // 64 * 16 + nibbles], axis=2)  # (count, 2, 8)

        pairs = blocks["qs"].reshape(-1, 4, 32)
        q = np.stack([pairs % 16, pairs // 16], axis=2).reshape(-1, 8, 32)

        step = blocks["d"].astype(np.float32)[:, None] * six_bits[:, 0]  # (count, 8)
        floor = blocks["dmin"].astype(np.float32)[:, None] * six_bits[:, 1]
        decoded: Array = step[:, :, None] * q - floor[:, :, None]
        return decoded.reshape(-1, self.values)
