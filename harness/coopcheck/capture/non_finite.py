"""Looks for NaNs and infinities in what a dispatch wrote, without interpreting it."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.capture.contents import BufferContents
from coopcheck.capture.events import BoundDescriptor, DispatchCopied
from coopcheck.capture.records import NonFinite, Value

_TESTS: dict[Value, Callable[[Array], Array]] = {
    "nan": np.isnan,
    "inf": np.isposinf,
    "-inf": np.isneginf,
}


def first_non_finite(
    bindings: Sequence[BoundDescriptor],
    before: Sequence[BufferContents],
    after: Mapping[int, BufferContents],
) -> NonFinite | None:
    """Only bindings that hold floats of one type are looked at."""
    typed = list(filter(_holds_floats, bindings))
    found = list(_written(typed, before, after))
    for value, test in _TESTS.items():
        for binding, elements, values in found:
            if not (hits := elements[test(values)]).size:
                continue
            inputs = [_floats(b, before[b.buffer]) for b in typed if b.is_read]
            # An infinity among the inputs of a NaN is nothing new: masks hold -inf on purpose.
            is_such = np.isnan if value == "nan" else np.isinf
            has_untyped = any(b.size and b.is_read and not _holds_floats(b) for b in bindings)
            return NonFinite(
                value=value,
                count=hits.size,
                buffer=name_of(binding),
                element=int(hits[0]),
                inputs_had_such=any(is_such(each).any() for each in inputs),
                may_be_copied=has_untyped and all(np.isfinite(each).all() for each in inputs),
            )
    return None


def has_untyped_output(event: DispatchCopied) -> bool:
    """Whether it may store floats where `first_non_finite` does not look."""
    written = (each for each in event.bindings if each.size and each.is_written)
    return bool(event.addresses) or not all(map(_holds_floats, written))


def name_of(binding: BoundDescriptor) -> str:
    name = f"binding {binding.binding}"
    if binding.element:
        name += f"[{binding.element}]"
    return f"set {binding.set} {name}" if binding.set else name


def _holds_floats(binding: BoundDescriptor) -> bool:
    return binding.size > 0 and len(binding.scalars) == 1 and binding.scalars[0] in COMPONENTS


def _written(
    bindings: Sequence[BoundDescriptor],
    before: Sequence[BufferContents],
    after: Mapping[int, BufferContents],
) -> Iterator[tuple[BoundDescriptor, Array, Array]]:
    """For each binding, the places and the values of the non-finite floats that changed."""
    for binding in (each for each in bindings if each.buffer in after and each.is_written):
        dtype = COMPONENTS[binding.scalars[0]].dtype
        width, places, values = dtype.itemsize, [], []
        for start, old, new in after[binding.buffer].changes_since(before[binding.buffer]):
            # These are the binding's elements that lie wholly in this block.
            first = max(0, -((binding.offset - start) // width))
            count = min(binding.size, start + new.size - binding.offset) // width - first
            if count <= 0:
                continue
            offset = binding.offset + first * width - start
            floats = np.frombuffer(new.data, dtype, count, offset)
            with np.errstate(invalid="ignore"):
                if not (found := np.flatnonzero(~np.isfinite(floats))).size:
                    continue
                old_bits = np.frombuffer(old.data, f"u{width}", count, offset)
                found = found[old_bits[found] != floats[found].view(old_bits.dtype)]
                places.append(first + found)
                values.append(floats[found].astype(np.float64))
        if places:
            yield binding, np.concatenate(places), np.concatenate(values)


def _floats(binding: BoundDescriptor, contents: BufferContents) -> Array:
    dtype = COMPONENTS[binding.scalars[0]].dtype
    return np.frombuffer(contents.data, dtype, binding.size // dtype.itemsize, binding.offset)
