"""The interface of a quantized format. Most formats need to state only their fields."""

from typing import Any, ClassVar

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import Array
from coopcheck.base.resources import SHADERS

FORMATS: dict[str, "Format"] = {}

QUANTUM = 2.0**-8  # exact blocks decode to whole multiples of this


class Format:
    name: str
    values: int  # per block
    block: np.dtype[Any]  # a structured type with the format's own field names
    is_custom: ClassVar[bool] = False
    sub_block: ClassVar[int] = 0  # values that share a scale, where a block has several
    exact_multiples: ClassVar[tuple[int, ...]] = (-2, -1, 1, 2)  # of QUANTUM, for `d` and the like

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FORMATS[cls.name.lower()] = cls()

    @property
    def fields(self) -> tuple[str, ...]:
        return self.block.names or ()

    def byte_range(self, field: str) -> slice:
        assert self.block.fields
        start = self.block.fields[field][1]
        return slice(start, start + self.block[field].itemsize)

    @property
    def scale_fields(self) -> tuple[str, ...]:
        """The fields that multiply a whole term of every value: `d`, and perhaps `dmin`."""
        return tuple(name for name in self.fields if self.block[name].base == np.float16)

    @property
    def callback(self) -> str | None:
        """The built-in shader, if there is one."""
        file = f"formats/{self.name.lower()}.glsl"
        return file if (SHADERS / file).exists() else None

    def decode(self, blocks: Array) -> Array:
        """(count,) blocks to (count, values) float32."""
        import gguf  # slow to import, and most runs do not need it

        kind = gguf.GGMLQuantizationType[self.name]
        return gguf.dequantize(as_bytes(blocks), kind).reshape(-1, self.values)

    @staticmethod
    def scaled(blocks: Array, steps: Array) -> Array:
        """Decodes a format in which each value is the field `d` times a whole number."""
        return np.asarray(blocks["d"].astype(np.float32)[:, None] * steps)

    def set_scales(self, blocks: Array, first: Array, second: Array) -> None:
        """Makes random blocks legal, with these values of `d` and `dmin` or their nearest match."""
        for name, values in zip(self.scale_fields, (first, second, second), strict=False):
            blocks[name].T[...] = values

    def is_legal(self, blocks: Array) -> Array:
        """Rules beyond decoding to finite values."""
        return np.ones(len(blocks), bool)

    def random_blocks(self, rng: RandomState, first: Array, second: Array) -> Array:
        blocks = np.frombuffer(rng.bytes(len(first) * self.block.itemsize), self.block).copy()
        self.set_scales(blocks, first, second)
        return blocks

    def draw(self, rng: RandomState, count: int, exact: bool) -> Array:
        """Exact blocks of a format with a built-in callback decode to f16 without rounding."""
        if exact:
            return self.random_blocks(rng, *rng.choice(self.exact_multiples, (2, count)) * QUANTUM)
        # Like trained weights, but never subnormal, which a device may flush to zero.
        first = rng.uniform(1e-4, 1e-3, count)
        return self.random_blocks(rng, first, first * rng.uniform(4, 12, count))


def as_bytes(blocks: Array) -> Array:
    """(..., block bytes). For contiguous blocks it is a view, and can be written through."""
    return np.ascontiguousarray(blocks).view(np.uint8).reshape(*blocks.shape, -1)


def layout(spec: str) -> np.dtype[Any]:
    """Parses a text such as "d:f2 qs:16u1", with each field's name, count and numpy type."""
    return np.dtype([(name, kind) for name, kind in (field.split(":") for field in spec.split())])
