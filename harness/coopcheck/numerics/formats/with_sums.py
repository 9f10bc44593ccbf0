"""Formats for the activations of an integer dot product. A block also holds sums of its values."""

from coopcheck.base.components import Array
from coopcheck.numerics.formats.base import Format, layout


class Q81(Format):
    name, values, block = "Q8_1", 32, layout("d:f2 s:f2 qs:32i1")
    scale_fields = ("d",)

    def decode(self, blocks: Array) -> Array:
        return self.scaled(blocks, blocks["qs"])

    def set_scales(self, blocks: Array, first: Array, second: Array) -> None:
        blocks["d"] = first
        blocks["s"] = self.decode(blocks).sum(axis=1)


class Q8K(Format):
    name, values, block = "Q8_K", 256, layout("d:f4 qs:256i1 bsums:16i2")
    scale_fields = ("d",)

    def decode(self, blocks: Array) -> Array:
        return self.scaled(blocks, blocks["qs"])

    def set_scales(self, blocks: Array, first: Array, second: Array) -> None:
        blocks["d"] = first
        blocks["bsums"] = blocks["qs"].reshape(-1, 16, 16).sum(axis=2)
