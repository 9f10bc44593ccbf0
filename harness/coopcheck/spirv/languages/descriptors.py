"""Moves the descriptors of a compiled module to other bindings."""

from collections.abc import Mapping

from coopcheck.spirv.binary import decode, instruction_bytes
from coopcheck.spirv.module import Module
from coopcheck.spirv.tools import installed


def bindings_of(module: Module) -> dict[str, tuple[int, int]]:
    """The set and the binding of each variable that has them, in the order of declaration."""
    found = {}
    for each in module.declarations:
        if (binding := module.number(each.result, "Binding")) is not None:
            found[each.result] = module.number(each.result, "DescriptorSet") or 0, binding
    return found


def rebound(spirv: bytes, bindings: Mapping[str, int]) -> bytes:
    """The same module, with these variables at these bindings of their sets."""
    header, *instructions = instruction_bytes(spirv)
    for index, (op, args, _, _) in enumerate(decode(installed(), spirv)):
        if op == "OpDecorate" and args[1] == "Binding" and args[0] in bindings:
            number = bindings[args[0]].to_bytes(4, "little")
            instructions[index] = instructions[index][:-4] + number
    return b"".join([header, *instructions])


def without_clashes(spirv: bytes, module: Module, source: str) -> bytes:
    """Gives each variable that clashes with an earlier one the next free binding of its set.

    Direct3D numbers each class of register apart, so t0, u0 and b0 are three resources, and the
    compilers put them all at binding 0. An author who writes Vulkan's bindings in `source` means
    them, and may want two views of one buffer, so such a module stays as it is.
    """
    if "vk::binding" in source or "vk_binding" in source:
        return spirv
    declared = bindings_of(module)
    taken, seen, moved = set(declared.values()), set(), {}
    for variable, (descriptor_set, binding) in declared.items():
        if (descriptor_set, binding) in seen:
            while (descriptor_set, binding) in taken:
                binding += 1
            taken.add((descriptor_set, binding))
            moved[variable] = binding
        seen.add((descriptor_set, binding))
    return rebound(spirv, moved) if moved else spirv
