"""What a module's capabilities and extensions need of a device, by Vulkan's own registry."""

import struct
from collections.abc import Iterable, Iterator

from coopcheck._registry import CAPABILITIES, FEATURE_STRUCTURES, OPCODES, REQUIREMENTS

Need = tuple[str, ...]  # features, properties or device extensions, of which one is enough

EXTENSIONS_OF = {f: own for _, _, own, features in FEATURE_STRUCTURES for f in features if f}

_CAPABILITY_NAMES = {number: name for name, number in reversed(CAPABILITIES.items())}
# An extension with one feature is no use without it. Some have no capability that says so.
_SOLE_FEATURE = {e: fs for _, _, own, fs in FEATURE_STRUCTURES for e in own if len(fs) == 1}


def declared(spirv: bytes) -> Iterator[str]:
    """The capabilities and extensions, which come first, after five words of header.

    A capability that is newer than the grammar is left out. Its extension still speaks for it.
    """
    at = 20
    while at + 8 <= len(spirv):
        opcode, words, operand = struct.unpack_from("<HHI", spirv, at)
        if not words or opcode not in (OPCODES["OpCapability"], OPCODES["OpExtension"]):
            return
        if opcode == OPCODES["OpExtension"]:
            yield spirv[at + 4 : at + 4 * words].partition(b"\0")[0].decode(errors="replace")
        elif operand in _CAPABILITY_NAMES:
            yield _CAPABILITY_NAMES[operand]
        at += 4 * words


def needs_of(names: Iterable[str]) -> list[Need]:
    """A name that Vulkan does not list becomes a need of its own, which no device meets."""
    needs = {REQUIREMENTS.get(name, (name,)) for name in names} - {()}
    return sorted({_SOLE_FEATURE.get(need[0], need) if len(need) == 1 else need for need in needs})
