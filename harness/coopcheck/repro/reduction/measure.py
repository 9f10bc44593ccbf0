"""How large a shader is."""

import struct

from coopcheck._registry import OPCODES

_LINES = (OPCODES["OpLine"], OPCODES["OpNoLine"])


def instructions_in_functions(spirv: bytes) -> int:
    """Counts from the first OpFunction on. Labels count, and line information does not."""
    at, count = 20, 0
    while at < len(spirv):
        opcode, words = struct.unpack_from("<HH", spirv, at)
        count += (bool(count) or opcode == OPCODES["OpFunction"]) and opcode not in _LINES
        at += 4 * max(1, words)
    return count
