"""The buffers and images that a shader declares, and the names by which its author knows them."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from coopcheck.model.dispatch import Descriptor
from coopcheck.spirv.interface import used_variables
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import (
    ACCESS_CHAINS,
    ARRAYS,
    chain,
    integer,
    pointee,
    scalar_name,
    size_of,
    stride_of,
)

Slot = tuple[int, int]  # a set and a binding

_CLASSES = ("StorageBuffer", "Uniform", "UniformConstant")
_WRITING = ("OpStore", "OpCopyMemory", "OpAtomic", "OpCooperativeMatrixStore")
_PASSING_ON = ("OpFunctionCall", "OpPhi", "OpSelect", "OpBitcast", "OpPtrAccessChain")


@dataclass(frozen=True)
class Member:
    name: str
    type: str  # an id
    offset: int


@dataclass(frozen=True)
class Declaration:
    """One variable of the shader. Several may share a binding, to view it as different types."""

    slot: Slot
    kind: Descriptor | None  # None for what no case can bind
    count: int | None  # of an array of descriptors: 0 if it is open. None for a single one
    type: str  # the id of one descriptor's type
    names: tuple[str, ...]  # for all of it, the likeliest first
    members: tuple[Member, ...]
    least_bytes: int  # with room for the first element of its open array
    is_used: bool
    is_read: bool
    is_written: bool

    @property
    def name(self) -> str:
        set, binding = self.slot
        if self.names:
            return self.names[0]
        return f"binding_{set}_{binding}" if set else f"binding_{binding}"


def declarations_of(module: Module, entry: str) -> list[Declaration]:
    uses = _uses(module, entry)
    variables = (e for e in module.declarations if e.op == "OpVariable" and e.args[0] in _CLASSES)
    found = [_declaration(module, each.result, uses.get(each.result)) for each in variables]
    return sorted(found, key=lambda each: (each.slot, not each.is_used))


def find(declared: Sequence[Declaration], name: str) -> tuple[Declaration, Member | None] | None:
    """Returns the declaration of this name, with the member if the name is only a part of it.

    Letter case matters only where it tells two names apart.
    """
    for spelt in (str, str.lower):
        for each in declared:
            if spelt(name) in map(spelt, each.names):
                return each, None
        for each in declared:
            for member in each.members:
                if spelt(name) == spelt(member.name):
                    return each, member
    return None


def known_names(declared: Sequence[Declaration], name: str) -> str:
    """Says which names the shader has, for the error about a name that `find` does not know."""
    names = [n for each in declared for n in (*each.names, *(m.name for m in each.members))]
    if close := difflib.get_close_matches(name, names, 1):
        return f"did you mean {close[0]}?"
    listed = (f"{each.name} (binding {each.slot[1]})" for each in declared)
    return f"it has {', '.join(listed) or 'none'}"


def component_of(module: Module, type: str) -> str | None:
    """Returns the scalar type that a type is made of, or None if it mixes several."""
    names = set(_scalars(module, type))
    return names.pop() if len(names) == 1 else None


def element_of(module: Module, type: str) -> tuple[str, int]:
    """What the outermost array holds, and its stride. Of any other type: itself, and its size."""
    while module[type].op == "OpTypeStruct" and len(module[type].args) == 1:
        type = module[type].args[0]
    if module[type].op in ARRAYS:
        return module[type].args[0], stride_of(module, type)
    return type, size_of(module, type)


def is_closed(module: Module, type: str) -> bool:
    """Whether the type says how large it is."""
    last = module[type].args[-1:] if module[type].op == "OpTypeStruct" else [type]
    return bool(size_of(module, type)) and all(module[id].op != "OpTypeRuntimeArray" for id in last)


def _scalars(module: Module, type: str) -> Iterator[str]:
    found = module[type]
    if found.op == "OpTypeStruct":
        for member in found.args:
            yield from _scalars(module, member)
    elif found.op in (*ARRAYS, "OpTypeVector", "OpTypeMatrix"):
        yield from _scalars(module, found.args[0])
    else:
        yield "u64" if found.op == "OpTypePointer" else scalar_name(module, type)


def _uses(module: Module, entry: str) -> dict[str, set[str]]:
    """Returns, for each variable in use, the instructions that are given a pointer into it."""
    uses = {id: set[str]() for id in used_variables(module, entry, *_CLASSES)}
    for each in module.code(entry):
        if each.op not in (*ACCESS_CHAINS, "OpCopyObject", "OpArrayLength"):
            for id in filter(module.definitions.__contains__, each.args):
                uses.get(chain(module, id)[0], set()).add(each.op)
    return uses


def _declaration(module: Module, id: str, uses: set[str] | None) -> Declaration:
    type, count = module[pointee(module, id)], None
    if type.op in ARRAYS:
        count = (integer(module, type.args[1]) or 0) if type.op == "OpTypeArray" else 0
        type = module[type.args[0]]
    parts = type.args if type.op == "OpTypeStruct" else []
    members = tuple(
        Member(
            module.member_names.get((type.result, index), ""),
            part,
            module.number(type.result, "Offset", index) or 0,
        )
        for index, part in enumerate(parts)
    )
    only = members[0].name if len(members) == 1 and not members[0].offset else ""
    names = (module.names.get(id, ""), only, module.names.get(type.result, "") if parts else "")
    ends_in_runtime_array = bool(parts) and module[parts[-1]].op == "OpTypeRuntimeArray"
    kind = _kind(module, id, type.result)

    def lacks(decoration: str) -> bool:
        on_members = all(
            module.decoration(type.result, decoration, i) is not None for i in range(len(parts))
        )
        return module.decoration(id, decoration) is None and not (parts and on_members)

    # What becomes of an image, or of a pointer that is passed on, only its qualifiers tell.
    ops = uses or set()
    is_unclear = kind in ("storage-image", "storage-texels") or not ops.isdisjoint(_PASSING_ON)
    writes = any(op.startswith(_WRITING) and op != "OpAtomicLoad" for op in ops)
    reads = any("Store" not in op for op in ops)
    return Declaration(
        (module.number(id, "DescriptorSet") or 0, module.number(id, "Binding") or 0),
        kind,
        count,
        type.result,
        tuple(filter(None, names)),
        members,
        size_of(module, type.result)
        + (stride_of(module, parts[-1]) if ends_in_runtime_array else 0),
        is_used=uses is not None,
        is_read=reads and lacks("NonReadable"),
        is_written=(writes or is_unclear) and kind != "uniform" and lacks("NonWritable"),
    )


def _kind(module: Module, variable: str, type: str) -> Descriptor | None:
    found = module[type]
    if found.op == "OpTypeStruct":
        is_block = module.decoration(type, "Block") is not None
        return "uniform" if module[variable].args[0] == "Uniform" and is_block else "storage"
    if found.op == "OpTypeSampler":
        return "sampler"
    if found.op not in ("OpTypeImage", "OpTypeSampledImage"):
        return None
    image = found if found.op == "OpTypeImage" else module[found.args[0]]
    is_storage = image.args[5] == "2"
    if image.args[1] == "Buffer":
        return "storage-texels" if is_storage else "uniform-texels"
    if found.op == "OpTypeSampledImage":
        return "combined-image"
    return "storage-image" if is_storage else "sampled-image"
