"""Formats of one and two bits a value, which `gguf` does not decode."""

import numpy as np

from coopcheck.base.components import Array
from coopcheck.numerics.formats.base import Format, layout


class Q10(Format):
    """A set bit is d, and a clear one is -d. The first value is the lowest bit."""

    name, values, block = "Q1_0", 128, layout("d:f2 qs:16u1")

    def decode(self, blocks: Array) -> Array:
        bits = np.unpackbits(blocks["qs"], axis=1, bitorder="little")
        return self.scaled(blocks, 2 * bits.astype(np.float32) - 1)


class Q20(Format):
    """Two bits q stand for d * (q - 1). The first value is the lowest pair."""

    name, values, block = "Q2_0", 64, layout("d:f2 qs:16u1")

    def decode(self, blocks: Array) -> Array:
        pairs = blocks["qs"][:, :, None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3
        return self.scaled(blocks, pairs.reshape(-1, self.values).astype(np.float32) - 1)
