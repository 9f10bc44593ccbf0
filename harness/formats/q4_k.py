"""Q4_K: eight sub-blocks of 32 four-bit values, each with a six-bit scale and minimum."""

import numpy as np
from numpy.random import RandomState

from harness.components import Array
from harness.formats.base import Format


class Q4K(Format):
    name = "Q4_K"
    values = 256
    block = np.dtype([("d", "<f2"), ("dmin", "<f2"), ("scales", "u1", 12), ("qs", "u1", 128)])
    quantum = 2.0**-8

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

    def draw(self, rng: RandomState, count: int, exact: bool) -> Array:
        blocks = np.frombuffer(rng.bytes(count * self.block.itemsize), self.block).copy()
        if exact:
            # At most 2 * 63 * 15 + 2 * 63 quanta, and f16 holds every integer up to 2048.
            blocks["d"] = rng.choice([-2, -1, 1, 2], count) * self.quantum
            blocks["dmin"] = rng.choice([-2, -1, 1, 2], count) * self.quantum
        else:
            # Like trained weights, but never subnormal, which a device may flush to zero.
            blocks["d"] = rng.uniform(1e-4, 1e-3, count)
            blocks["dmin"] = blocks["d"] * rng.uniform(4, 12, count)
        return blocks
