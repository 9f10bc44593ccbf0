"""Validates a module, and forgives the one broken rule that does not change its meaning.

A stray layout is an Offset or a stride on a type that is used for Workgroup, Function or Private
memory. VUID-StandaloneSpirv-None-10684 forbids that. A shader cannot observe how such memory is
laid out, so drivers ignore the decorations, and naga and Slang have both emitted them.

The validator stops at its first error. To learn whether the rest of such a module is valid, we
validate a copy that lacks the stray decorations. The module itself is never changed.
"""

from collections.abc import Iterable, Sequence

from coopcheck.spirv.binary import Decoded, instruction_bytes
from coopcheck.spirv.tools import SpirvError, SpirvTools

RULE = "VUID-StandaloneSpirv-None-10684"

_LAYOUT = {"Offset", "ArrayStride", "MatrixStride", "RowMajor", "ColMajor"}
_CONTAINERS = ("OpTypeArray", "OpTypeRuntimeArray", "OpTypeStruct")


def validate(tools: SpirvTools, spirv: bytes, decoded: Sequence[Decoded]) -> bool:
    """Returns whether the module has a stray layout. Raises SpirvError for any other fault."""
    try:
        tools.validate(spirv)
    except SpirvError as error:
        if RULE not in str(error):
            raise
        _validate_the_rest(tools, spirv, decoded)
        return True
    return False


def _validate_the_rest(tools: SpirvTools, spirv: bytes, decoded: Sequence[Decoded]) -> None:
    hidden_classes = {"Function", "Private", "Workgroup"}
    if ("OpCapability", ("WorkgroupMemoryExplicitLayoutKHR",), "", "") in decoded:
        hidden_classes.remove("Workgroup")
    parts = {result: args for op, args, result, _ in decoded if op in _CONTAINERS}
    pointers = [args for op, args, _, _ in decoded if op == "OpTypePointer"]
    hidden = _with_parts((type for where, type in pointers if where in hidden_classes), parts)
    visible = _with_parts((type for where, type in pointers if where not in hidden_classes), parts)

    header, *instructions = instruction_bytes(spirv)
    kept, offsets = [header], set[tuple[str, int]]()
    for (op, args, _, _), raw in zip(decoded, instructions, strict=True):
        if op in ("OpDecorate", "OpMemberDecorate") and args[0] in hidden:
            name = args[1] if op == "OpDecorate" else args[2]
            if name == "Offset" and op == "OpMemberDecorate":
                offsets.add((args[0], int(args[1])))
            if name in _LAYOUT or (name == "Block" and args[0] not in visible):
                continue
        kept.append(raw)

    # A type that a buffer uses too has lost its layout in the copy. The validator then cannot
    # check the layout of buffers, so we at least make sure that such a type had its offsets.
    shared = hidden & visible
    tools.validate(b"".join(kept), block_layout=not shared)
    for op, members, result, _ in decoded:
        if op == "OpTypeStruct" and result in shared:
            for member in range(len(members)):
                if (result, member) not in offsets:
                    raise SpirvError(f"member {member} of the struct {result} has no Offset")


def _with_parts(types: Iterable[str], parts: dict[str, tuple[str, ...]]) -> set[str]:
    """The arrays and structs among these types and inside them."""
    found, waiting = set[str](), list(types)
    while waiting:
        if (type := waiting.pop()) in parts and type not in found:
            found.add(type)
            waiting += parts[type]
    return found
