"""Looks for NaNs and infinities in what a dispatch wrote: in every workgroup, unlike a sample."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.capture.events import BoundDescriptor
from coopcheck.capture.records import NonFinite, Value

_TESTS: dict[Value, Callable[[Array], Array]] = {
    "nan": np.isnan,
    "inf": np.isposinf,
    "-inf": np.isneginf,
}


def first_non_finite(
    bindings: Sequence[BoundDescriptor],
    before: Sequence[memoryview],
    after: Mapping[int, memoryview],
) -> NonFinite | None:
    """Only bindings that hold floats of one type are looked at."""
    typed = [b for b in bindings if b.size and len(b.scalars) == 1 and b.scalars[0] in COMPONENTS]
    found = list(_written(typed, before, after))
    for value, test in _TESTS.items():
        for binding, elements, values in found:
            if (hits := elements[test(values)]).size:
                inputs = (_floats(b, before[b.buffer]) for b in typed if b.is_read)
                # An infinity among the inputs of a NaN is nothing new: masks hold -inf on purpose.
                earlier = np.isnan if value == "nan" else np.isinf
                return NonFinite(
                    value=value,
                    count=hits.size,
                    buffer=name_of(binding),
                    element=int(hits[0]),
                    inputs_had_such=any(earlier(each).any() for each in inputs),
                )
    return None


def name_of(binding: BoundDescriptor) -> str:
    element = f"[{binding.element}]" * bool(binding.element)
    return f"set {binding.set} " * bool(binding.set) + f"binding {binding.binding}{element}"


def _written(
    bindings: Sequence[BoundDescriptor],
    before: Sequence[memoryview],
    after: Mapping[int, memoryview],
) -> Iterator[tuple[BoundDescriptor, Array, Array]]:
    for binding in (each for each in bindings if each.buffer in after and each.is_written):
        old, new = _floats(binding, before[binding.buffer]), _floats(binding, after[binding.buffer])
        bits = f"u{new.itemsize}"
        with np.errstate(invalid="ignore"):
            elements = np.flatnonzero(~np.isfinite(new) & (old.view(bits) != new.view(bits)))
            yield binding, elements, new[elements].astype(np.float64)


def _floats(binding: BoundDescriptor, data: memoryview) -> Array:
    dtype = COMPONENTS[binding.scalars[0]].dtype
    return np.frombuffer(data, dtype, binding.size // dtype.itemsize, binding.offset)
