"""Shrinks a failing block until clearing any further bit would cure it."""

import numpy as np

from coopcheck.base.components import Array
from coopcheck.decode.probing.oracle import Oracle, differs_noticeably
from coopcheck.model.diagnosis import Example
from coopcheck.numerics.formats.base import as_bytes


def smallest_failing(oracle: Oracle, block: Array, index: int, involved: Array) -> Example:
    """`block` has one element, and `involved` masks the bits that this value depends on."""
    format = oracle.format
    floats = [name for name in format.fields if format.block[name].base.kind == "f"]
    clearable = np.ones(block.itemsize, bool)
    for name in floats:
        clearable[format.byte_range(name)] = False

    def simpler(block: Array) -> Array:
        """Large steps first: all unrelated bits, a whole field, a float to 1, a byte, a bit."""
        raw = as_bytes(block)[0]
        candidates = [np.where(clearable, raw & np.packbits(involved, bitorder="little"), raw)]
        for name, value in [(n, 0) for n in format.fields] + [(n, 1) for n in floats]:
            if block[name].any():
                changed = block.copy()
                changed[name] = value
                candidates.append(as_bytes(changed)[0])
        for keep in (0, *(0xFF ^ 1 << bit for bit in reversed(range(8)))):
            for at in np.flatnonzero(raw * clearable)[:32]:
                candidates.append(raw.copy())
                candidates[-1][at] &= keep
        stacked: Array = np.array(candidates)
        return np.ravel(stacked[(stacked != raw).any(axis=1)].view(block.dtype))

    while (candidates := simpler(block)).size:
        expected, usable = oracle.reference(candidates)
        fails = usable & differs_noticeably(expected[:, index], oracle.shader(candidates)[:, index])
        if not fails.any():
            break
        block = candidates[fails][:1]

    expected, actual = oracle.reference(block)[0][0, index], oracle.shader(block)[0, index]
    fields = {name: _spelt(block[name][0]) for name in format.fields}
    return Example(block.tobytes().hex(), fields, index, float(expected), f"{actual:.6g}")


def _spelt(value: Array) -> str:
    def number(item: Array) -> str:
        return f"{item:.6g}" if item.dtype.kind != "u" else f"{item:#04x}"

    if not np.ndim(value):
        return number(value)
    flat = value.ravel()
    listed = [f"[{at}] = {number(flat[at])}" for at in np.flatnonzero(flat)]
    return (
        ", ".join([*listed, "the rest 0"] if len(listed) < flat.size else listed)
        if listed
        else "all 0"
    )
