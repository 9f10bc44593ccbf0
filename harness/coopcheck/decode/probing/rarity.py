"""For a fault that spares most blocks: what do the failing ones have in common?"""

import numpy as np

from coopcheck.base.components import Array
from coopcheck.decode.samples import is_subnormal
from coopcheck.numerics.formats import Format
from coopcheck.numerics.formats.base import as_bytes
from coopcheck.numerics.formats.wording import bits_named, field_bits

ENOUGH = 6  # failures, so that what they share is no accident


def scale_condition(format: Format, blocks: Array, failing: Array) -> tuple[str, str] | None:
    """The f16 field, and the class of its values, that every failing block has."""
    if failing.sum() < ENOUGH:
        return None
    for name in format.scale_fields:
        if format.block[name] != np.float16:
            continue
        scale = blocks[name]
        classes = {
            "zero": scale == 0,
            "subnormal": is_subnormal(scale),
            "1 or more in magnitude": np.abs(scale) >= 1,
            "negative": np.signbit(scale),
        }
        for words, members in classes.items():
            if members[failing].all() and not members.all():
                return name, f"It fails only when {name} is {words}."
    return None


def bit_condition(
    format: Format, blocks: Array, wrong: Array, due: Array
) -> tuple[str, str] | None:
    """For the value that fails most: the bits behind it that are the same in every failure.

    `wrong` is a mask over (block, value), and `due` one over (bit, value).
    """
    index = wrong.sum(axis=0).argmax()
    failing = wrong[:, index]
    if failing.sum() < 2 * ENOUGH or failing.mean() > 0.3:
        return None
    bits = np.unpackbits(as_bytes(blocks), axis=1, bitorder="little")
    pattern = bits[failing][0]
    shared = due[:, index] & (bits[failing] == pattern).all(axis=0)
    for name in format.scale_fields:
        field_bits(format, name, shared)[...] = False
    matching = (bits[:, shared] == pattern[shared]).all(axis=1)
    if shared.sum() < 2 or failing[matching].mean() < 0.4:
        return None
    number = int("".join(map(str, pattern[shared][::-1])), 2)
    name = max(format.fields, key=lambda name: field_bits(format, name, shared).sum())
    return name, f"Value {index} fails only when {bits_named(format, shared)} = {number}."
