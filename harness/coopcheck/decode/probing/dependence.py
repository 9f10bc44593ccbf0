"""Which bits of a block each value depends on, in the shader and in the reference."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coopcheck.base.components import Array
from coopcheck.decode.probing.oracle import Oracle, differs, differs_noticeably
from coopcheck.numerics.formats import Format
from coopcheck.numerics.formats.base import as_bytes
from coopcheck.numerics.formats.wording import bits_named, field_bits, values_named

WITNESSES = 3  # blocks that must agree on a dependence, since any one may mask it with a zero


@dataclass(frozen=True)
class Dependence:
    """Masks over (bit, value)."""

    due: Array  # in the reference
    seen: Array  # in the shader
    missing: Array
    extra: Array


def measure(oracle: Oracle, bases: Array, wrong: Array) -> Dependence:
    """Flips one bit at a time in each base. `wrong` masks the values worth an accusation."""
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
    missing = (clearly_due >= WITNESSES) & (seen == 0) & wrong
    extra = (seen >= WITNESSES) & (due == 0) & wrong
    return Dependence(clearly_due > 0, seen > 0, missing, extra)


def in_one_term(oracle: Oracle, bases: Array, wrong: Array, fields: list[str]) -> Dependence | None:
    """With the other scale at zero, bits that are borrowed from its term show as extra too."""
    scales = oracle.format.scale_fields
    if len(scales) != 2 or set(scales) & set(fields):
        return None
    for muted in reversed(scales):
        isolated = bases.copy()
        isolated[muted] = 0
        found = measure(oracle, isolated, wrong)
        if faulty_fields(oracle.format, found, wrong) == fields:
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


def describe(format: Format, found: Dependence, fields: list[str]) -> str:
    missing = _within(format, fields, found.missing)
    affected = (missing if missing.any() else _within(format, fields, found.extra)).any(axis=0)
    borrowed = _affected(format, found.extra & affected, affected)
    missing, extra = missing[:, affected], _within(format, borrowed, found.extra)[:, affected]

    # Where all the values trade bits among themselves, only a single one shows how.
    all_missing, all_extra = missing.any(axis=1), extra.any(axis=1)
    if not (all_missing & all_extra).any():
        return f"{values_named(format, affected)}: {_swap(format, all_missing, all_extra)}."
    example = f"value {affected.argmax()} {_swap(format, missing[:, 0], extra[:, 0])}"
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


def _swap(format: Format, missing: Array, extra: Array) -> str:
    if not extra.any():
        return f"ignores {bits_named(format, missing)}"
    if not missing.any():
        return f"also reads {bits_named(format, extra)}"
    return f"reads {bits_named(format, extra)} instead of {bits_named(format, missing)}"
