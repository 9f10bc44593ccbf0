"""What a shader expects from its host: buffers and push constants."""

from harness.spirv.module import Module
from harness.spirv.types import pointee

Moves = tuple[tuple[int, int], ...]  # members of the push constants, and their new offsets


def used_variables(module: Module, entry: str, *storage_classes: str) -> list[str]:
    used = {id for each in module.code(entry) for id in each.args}
    variables = (e for e in module.declarations if e.op == "OpVariable" and e.result in used)
    return [each.result for each in variables if each.args[0] in storage_classes]


def push_variable(module: Module, entry: str) -> str | None:
    return next(iter(used_variables(module, entry, "PushConstant")), None)


def adapt(module: Module, entry: str, moved: Moves) -> bool:
    """The bridge binds only storage buffers, and puts addresses last. True if that changed it."""
    has_uniforms = bool(used_variables(module, entry, "Uniform"))
    for each in module.declarations:
        if each.op in ("OpTypePointer", "OpVariable") and each.args[0] == "Uniform":
            each.args[0] = "StorageBuffer"
    for note in (note for notes in module.annotations.values() for note in notes):
        if note.args[1] == "BufferBlock":
            note.args[1] = "Block"
    if push := push_variable(module, entry):
        offsets = {(str(member), "Offset"): str(offset) for member, offset in moved}
        for note in module.annotations[pointee(module, push)]:
            if offset := offsets.get((note.args[1], note.args[-2])):
                note.args[-1] = offset
    return has_uniforms or bool(moved)
