"""One buffer of a dispatch: a case's buffer, with the others that lie inside it."""

from dataclasses import dataclass, field, replace

import numpy as np

from coopcheck.base.components import Array
from coopcheck.cases.bindings.data import Contents
from coopcheck.model.buffers import POISON, Output, Placement, round_up


@dataclass(frozen=True)
class BufferMemory:
    owner: Contents | None  # None for a binding that the case lacks
    ranges: list[Contents]
    least_bytes: int

    def contents(self, padding: int = POISON) -> bytes:
        data = self.owner.as_bytes(padding) if self.owner else b""
        for each in self.ranges:
            if each.has_own_data and each.start is not None:
                data = data[: each.start] + each.as_bytes(padding) + data[each.start + each.size :]
        return data.ljust(round_up(max(4, self.least_bytes, len(data)), 4), b"\0")

    def output(self, contents: Contents, usual_tolerance: float) -> Output:
        output = contents.output(usual_tolerance)
        if not (self.ranges and self.owner):
            return output
        own, component = contents.placement, output.component
        unit = component.dtype.itemsize
        initial = self.contents()[: self.owner.size // unit * unit]
        offset = own.offset + (contents.start or 0) // unit
        whole = Placement(own.shape, own.strides, offset, len(initial) // unit)
        guarded = whole.padding_mask() & (
            np.frombuffer(initial, component.bits) == component.sentinel
        )
        for other in (self.owner, *self.ranges):
            if other.component and other is not contents:
                start = other.start or 0
                guarded[start // unit : -(-(start + other.size) // unit)] = False
        return replace(output, placement=_Shared(**vars(whole), sentinels=guarded), initial=initial)


@dataclass(frozen=True)
class _Shared(Placement):
    """Around it lie other buffers' data, and not only sentinels."""

    sentinels: Array = field(compare=False)

    def padding_mask(self) -> Array:
        return self.sentinels.copy()
