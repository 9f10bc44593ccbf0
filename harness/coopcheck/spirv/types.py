"""What a module's types and constants amount to: values, names, sizes and offsets."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coopcheck.spirv.module import Instruction, Module

ACCESS_CHAINS = ("OpAccessChain", "OpInBoundsAccessChain")
ARRAYS = ("OpTypeArray", "OpTypeRuntimeArray")
PHYSICAL = "PhysicalStorageBuffer"

_ENCODINGS = {"BFloat16KHR": "bf16", "Float8E4M3EXT": "e4m3", "Float8E5M2EXT": "e5m2"}


def bits_of(module: Module, type: str) -> int:
    """Returns the width of a scalar, or of a vector's components."""
    found = module[type]
    if found.op == "OpTypeVector":
        return bits_of(module, found.args[0])
    return 1 if found.op == "OpTypeBool" else int(found.args[0])


def scalar_name(module: Module, type: str) -> str:
    """Names a scalar type as devices and case files do, such as f16, bf16, s8 or u32."""
    found = module[type]
    if found.op == "OpTypeInt":
        return ("u" if found.args[1] == "0" else "s") + found.args[0]
    if found.op == "OpTypeFloat":
        return _ENCODINGS.get(found.args[-1], f"f{found.args[0]}")
    return found.op.removeprefix("OpType").lower()


def integer(module: Module, id: str) -> int | None:
    """The value of an integer or boolean constant, unsigned."""
    found = module[id]
    if not found.op.startswith("OpConstant") or module[found.type].op not in (
        "OpTypeInt",
        "OpTypeBool",
    ):
        return None
    if found.op == "OpConstant":
        return int(found.args[0]) % (1 << bits_of(module, found.type))
    return int(found.op == "OpConstantTrue")


def pointee(module: Module, pointer: str) -> str:
    return module.type_of(pointer).args[-1]


def storage_class(module: Module, pointer: str) -> str:
    return module.type_of(pointer).args[0]


def size_of(module: Module, type: str, padded: bool = False) -> int:
    """Returns the bytes up to the end of the last member. An array of unknown length is empty.

    With `padded`, the size is rounded up to a multiple of the widest scalar.
    """
    found = module[type]
    if found.op in ("OpTypeVector", "OpTypeMatrix"):
        return int(found.args[1]) * size_of(module, found.args[0])
    if found.op == "OpTypeArray":
        return (integer(module, found.args[1]) or 0) * stride_of(module, type)
    if found.op == "OpTypeStruct":
        end = 0
        for index, member in enumerate(found.args):
            offset = module.number(type, "Offset", index)
            end = max(end, (end if offset is None else offset) + size_of(module, member))
        return end + (-end % max(scalar_sizes(module, type)) if padded else 0)
    if found.op in ("OpTypeInt", "OpTypeFloat"):
        return int(found.args[0]) // 8
    return {"OpTypePointer": 8, "OpTypeBool": 4}.get(found.op, 0)


def scalar_sizes(module: Module, type: str) -> set[int]:
    found = module[type]
    if found.op in (*ARRAYS, "OpTypeVector", "OpTypeMatrix"):
        return scalar_sizes(module, found.args[0])
    if found.op == "OpTypeStruct" and found.args:
        return {size for member in found.args for size in scalar_sizes(module, member)}
    return {size_of(module, type) or 1}


def offset_of(module: Module, struct: str, member: int) -> int:
    """Without a declared layout, members follow each other with no gaps."""
    if (offset := module.number(struct, "Offset", member)) is not None:
        return offset
    return sum(size_of(module, each) for each in module[struct].args[:member])


def stride_of(module: Module, composite: str) -> int:
    return module.number(composite, "ArrayStride") or size_of(module, module[composite].args[0])


class Step(NamedTuple):
    """One index of an access chain. It adds `offset`, and `stride` times the index."""

    composite: Instruction
    offset: int
    stride: int


def steps(module: Module, type: str, indices: Sequence[int | None]) -> Iterator[Step]:
    """Follows an access chain. Only the indices into structs have to be known."""
    for index in indices:
        composite = module[type]
        if composite.op == "OpTypeStruct":
            assert index is not None
            yield Step(composite, offset_of(module, type, index), 0)
            type = composite.args[index]
        else:
            yield Step(composite, 0, stride_of(module, type))
            type = composite.args[0]


def chain(module: Module, pointer: str) -> tuple[str, list[str]]:
    """The pointer that a run of access chains starts from, and all their indices."""
    indices: list[str] = []
    while (found := module[pointer]).op in (*ACCESS_CHAINS, "OpCopyObject"):
        pointer, indices = found.args[0], found.args[1:] + indices
    return pointer, indices
