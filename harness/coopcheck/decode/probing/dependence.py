"""Which bits of a block each value depends on, in the shader and in the reference.

One bit of a block is flipped at a time, and both decoders run again. A bit that moves a value only
in the reference is missing from the shader, and one that moves it only in the shader is extra.
Missing and extra bits may come from two separate bugs. So the report says that some bits are read
instead of others only where they are in one field, or are about equally many.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coopcheck.base.components import Array
from coopcheck.decode.probing.oracle import Oracle, differs, differs_noticeably
from coopcheck.numerics.formats import Format
from coopcheck.numerics.formats.base import as_bytes
from coopcheck.numerics.formats.wording import bits_named, field_bits, values_named

BLOCKS_AGREEING = 3  # on a dependence, since any one block may hide it behind a zero


@dataclass(frozen=True)
class Dependence:
    """Masks over (bit, value)."""

    due: Array  # in the reference
    seen: Array  # in the shader
    missing: Array
    extra: Array


def measure(oracle: Oracle, bases: Array, wrong: Array) -> Dependence:
    """Flips one bit at a time in each base. `wrong` masks the values that failed."""
    bits = 8 * bases.itemsize
    flips = np.packbits(np.eye(bits + 1, bits, -1, dtype=np.uint8), axis=1, bitorder="little")
    due, clearly_due, seen = np.zeros((3, bits, oracle.format.values), np.uint8)
    for base in as_bytes(bases):
        probes = (base ^ flips).view(bases.dtype)[:, 0]  # the base itself, then one for each bit
        (expected, usable), actual = oracle.reference(probes), oracle.shader(probes)
        usable = usable[1:, None]
        due += differs(expected[1:], expected[0]) | ~usable
        clearly_due += differs_noticeably(expected[1:], expected[0]) & usable
        seen += differs(actual[1:], actual[0]) & usable
    missing = (clearly_due >= BLOCKS_AGREEING) & (seen == 0) & wrong
    extra = (seen >= BLOCKS_AGREEING) & (due == 0) & wrong
    return Dependence(clearly_due > 0, seen > 0, missing, extra)


def in_one_term(
    oracle: Oracle, bases: Array, wrong: Array, fields: list[str], whole: Dependence
) -> Dependence | None:
    """With the other scale at zero, bits that are borrowed from its term show as extra too."""
    scales = oracle.format.scale_fields
    if len(scales) != 2 or set(scales) & set(fields):
        return None
    for zeroed in reversed(scales):
        isolated = bases.copy()
        isolated[zeroed] = 0
        found = measure(oracle, isolated, wrong)
        # If the shader also confuses the two scales, a zero in one makes sound bits look missing.
        is_same_fault = (found.missing & whole.seen).sum() <= found.missing.sum() / 4
        if is_same_fault and faulty_fields(oracle.format, found, wrong) == fields:
            return found
    return None


def faulty_fields(format: Format, found: Dependence, wrong: Array) -> list[str]:
    """A field that is not read is the fault; one that is read instead is only its symptom."""
    missing, extra = (_affected(format, mask, wrong) for mask in (found.missing, found.extra))
    scales = [name for name in missing if name in format.scale_fields]
    others = [name for name in missing if name not in scales]
    if not scales:
        return others or list(extra)
    # A factor that is stuck at zero hides the other factors of its term, too.
    unread = [n for n in scales if not field_bits(format, n, found.seen).any()]
    if unread or not others:
        return (unread or scales) + [name for name in others if name in extra]
    return [max(others, key=lambda name: format.block[name].itemsize)]


def involved_fields(format: Format, found: Dependence, fields: list[str]) -> list[str]:
    """The faulty fields, and those from which the shader may take their bits instead.

    A borrowed bit does not show as extra if the value depends on it anyway. So a scale may come
    from any scale, and a field with no extra bits of its own from any field that is no scale.
    """
    borrowed = [name for name in format.fields if field_bits(format, name, found.extra).any()]
    involved = {*fields, *borrowed}
    for name in fields:
        if name in format.scale_fields:
            involved |= set(format.scale_fields)
        elif name not in borrowed:
            involved |= set(format.fields) - set(format.scale_fields)
    return sorted(involved)


def describe(format: Format, found: Dependence, fields: list[str]) -> str:
    missing = _within(format, fields, found.missing)
    affected = (missing if missing.any() else _within(format, fields, found.extra)).any(axis=0)
    borrowed = _affected(format, found.extra & affected, affected)
    missing, extra = missing[:, affected], _within(format, borrowed, found.extra)[:, affected]

    # Where all the values trade bits among themselves, only a single one shows how.
    all_missing, all_extra = missing.any(axis=1), extra.any(axis=1)
    if not (all_missing & all_extra).any():
        misread = _misread(format, all_missing, all_extra, missing, extra)
        return f"{values_named(format, affected)}: {misread}."
    misread = _misread(format, missing[:, 0], extra[:, 0], missing[:, :1], extra[:, :1])
    example = f"value {affected.argmax()} {misread}"
    return f"{values_named(format, affected)} read the wrong bits: {example}."


def _affected(format: Format, mask: Array, wrong: Array) -> dict[str, int]:
    """How many values each field misleads, without the few that chance accounts for."""
    counts = {name: int(field_bits(format, name, mask).any(axis=0).sum()) for name in format.fields}
    least = max(1, max(counts.values()) / 4, wrong.sum() / 10)
    return {name: count for name, count in counts.items() if count >= least}


def _within(format: Format, fields: Iterable[str], mask: Array) -> Array:
    kept = np.zeros_like(mask)
    for name in fields:
        field_bits(format, name, kept)[...] = field_bits(format, name, mask)
    return kept


def _misread(
    format: Format, missing: Array, extra: Array, missing_by_value: Array, extra_by_value: Array
) -> str:
    """One clause for each separate fault. `missing` and `extra` are masks over bits."""
    clauses = []
    for name in format.fields:
        own_missing, own_extra = (_within(format, [name], each) for each in (missing, extra))
        if own_missing.any() and own_extra.any():
            clauses.append(_swap(format, own_missing, own_extra))
            missing, extra = missing & ~own_missing, extra & ~own_extra
    fewer, more = sorted([missing_by_value[missing].sum(), extra_by_value[extra].sum()])
    if fewer and more <= 2 * fewer:
        clauses.append(_swap(format, missing, extra))
    else:
        none = np.zeros_like(missing)
        if missing.any():
            clauses.append(_swap(format, missing, none))
        if extra.any():
            clauses.append(_swap(format, none, extra))
    return ", and separately it ".join(clauses)


def _swap(format: Format, missing: Array, extra: Array) -> str:
    if not extra.any():
        return f"ignores {bits_named(format, missing)}"
    if not missing.any():
        return f"also reads {bits_named(format, extra)}"
    return f"reads {bits_named(format, extra)} instead of {bits_named(format, missing)}"
