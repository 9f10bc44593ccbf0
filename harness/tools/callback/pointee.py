"""What only the compiled callback shows: the size of its block type, and subgroup operations."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

_NAME, _CAPABILITY, _INT, _FLOAT, _VECTOR, _ARRAY, _STRUCT, _CONSTANT = (
    5,
    17,
    21,
    22,
    23,
    28,
    30,
    43,
)
_DECORATE, _MEMBER_DECORATE, _ARRAY_STRIDE, _OFFSET = 71, 72, 6, 35
_SUBGROUP_CAPABILITIES = range(62, 69)


def struct_size(spirv: bytes, name: str) -> int | None:
    """Up to the end of its last member. None if a member has no fixed size."""
    sizes: dict[int, int] = {}
    constants, strides, named = {}, {}, []
    offsets: dict[int, dict[int, int]] = defaultdict(dict)
    for opcode, (first, *rest) in _instructions(spirv):
        if opcode == _NAME and np.array(rest, "<u4").tobytes().rstrip(b"\0") == name.encode():
            named.append(first)
        elif opcode == _DECORATE and rest[0] == _ARRAY_STRIDE:
            strides[first] = rest[1]
        elif opcode == _MEMBER_DECORATE and rest[1] == _OFFSET:
            offsets[first][rest[0]] = rest[2]
        elif opcode == _CONSTANT:
            constants[rest[0]] = rest[1]
        elif opcode in (_INT, _FLOAT):
            sizes[first] = rest[0] // 8
        elif opcode == _VECTOR and rest[0] in sizes:
            sizes[first] = sizes[rest[0]] * rest[1]
        elif opcode == _ARRAY and first in strides and rest[1] in constants:
            sizes[first] = strides[first] * constants[rest[1]]
        elif opcode == _STRUCT and first in offsets and all(member in sizes for member in rest):
            sizes[first] = max(offsets[first][i] + sizes[member] for i, member in enumerate(rest))
    return next((sizes[struct] for struct in named if struct in sizes), None)


def uses_subgroup_operations(spirv: bytes) -> bool:
    capabilities = (words[0] for opcode, words in _instructions(spirv) if opcode == _CAPABILITY)
    return any(capability in _SUBGROUP_CAPABILITIES for capability in capabilities)


def _instructions(spirv: bytes) -> Iterator[tuple[int, list[int]]]:
    """Those that have operands. The module comes straight from glslang, so it is well formed."""
    words, at = np.frombuffer(spirv, "<u4").tolist(), 5
    while at < len(words):
        length, opcode = divmod(words[at], 2**16)
        if length > 1:
            yield opcode, words[at + 1 : at + length]
        at += length
