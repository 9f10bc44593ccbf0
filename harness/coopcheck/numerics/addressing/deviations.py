"""Ways in which a driver could depart from the specification, as changed traces.

One counts as the explanation of a failure only if it reproduces the whole wrong output.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.numerics.addressing.access import U32_MAX, Access, packed_strides
from coopcheck.numerics.addressing.model import AddressTrace, ElementState, trace

FLOORED_STRIDES = "the default strides round the number of blocks down instead of up"
UNWRAPPED_SPAN = "a span that is shorter than the matrix runs on along axis 0 instead of repeating"
MIRRORED_ONE = "MirrorRepeat turns coordinate 0 of a dimension of 1 into 0xffffffff"


@dataclasses.dataclass(frozen=True)
class Deviation:
    text: str
    traced: AddressTrace
    wild: Array  # for each access: its addresses overflow, so nothing predicts them


def deviations(accesses: Sequence[Access], traced: AddressTrace) -> Iterator[Deviation]:
    """Yields the known deviations that would change the result of these accesses."""
    tame = np.zeros(len(accesses), bool)
    candidates = [("", traced)]
    floored = [_with_floored_strides(access) for access in accesses]
    if any(a.block_strides != b.block_strides for a, b in zip(accesses, floored, strict=True)):
        candidates.append((FLOORED_STRIDES, trace(floored)))
        yield Deviation(*candidates[-1], tame)

    first = accesses[0]
    if not first.has_view and any(prod(a.slice_span) < prod(a.matrix) for a in accesses):
        longer = trace([replace(a, span=(prod(a.matrix), *a.slice_span[1:])) for a in accesses])
        yield Deviation(
            UNWRAPPED_SPAN, longer, (longer.state == ElementState.OUT_OF_BOUNDS).any(axis=(1, 2))
        )

    ones = np.array([access.dims for access in accesses]) == 1  # (access, axis)
    if first.beyond_edge == "mirror" and ones.any():
        for text, base in candidates:
            both = f"{text}, and {MIRRORED_ONE}" if text else MIRRORED_ONE
            yield Deviation(both, _with_all_bits_set(accesses, base, ones), ones.any(axis=1))


def _with_floored_strides(access: Access) -> Access:
    if access.strides or access.block_after_dims:
        return access
    whole = tuple(dim // size for dim, size in zip(access.dims, access.block_size, strict=True))
    return replace(access, strides=packed_strides(whole))


def _with_all_bits_set(
    accesses: Sequence[Access], traced: AddressTrace, where: Array
) -> AddressTrace:
    sizes = np.array([access.block_size for access in accesses], np.int64)

    def overwritten(arrays: list[Array], values: Array) -> list[Array]:
        return [
            np.where(where[:, axis, None, None], values[:, axis, None, None], array)
            for axis, array in enumerate(arrays)
        ]

    return dataclasses.replace(
        traced,
        block_coord=overwritten(traced.block_coord, U32_MAX // sizes),
        coord_in_block=overwritten(traced.coord_in_block, U32_MAX % sizes),
    )
