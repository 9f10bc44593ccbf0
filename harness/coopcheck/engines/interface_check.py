"""Checks that a case calls the user's kernel as the kernel declares, before a driver sees it."""

from coopcheck.base.errors import SourceError
from coopcheck.model.dispatch import Dispatch
from coopcheck.spirv.interface import push_variable, used_variables
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import pointee, size_of


def require_fit(module: Module, dispatch: Dispatch) -> None:
    if cause := _misfit(module, dispatch):
        raise SourceError(f"{module.file}: {cause}")


def _misfit(module: Module, dispatch: Dispatch) -> str | None:
    entries = (e for e in module.in_preamble("OpEntryPoint") if e.args[0] == "GLCompute")
    if not (entry := next((e.args[1] for e in entries if e.args[2] == '"main"'), None)):
        return "has no compute entry point called main"
    for id in used_variables(module, entry, "StorageBuffer", "Uniform", "UniformConstant"):
        block, binding = pointee(module, id), module.number(id, "Binding") or 0
        is_old_style = module.decoration(block, "BufferBlock") is not None
        is_storage = module[id].args[0] == "StorageBuffer" or is_old_style
        if (
            not is_storage
            or module[block].op != "OpTypeStruct"
            or module.number(id, "DescriptorSet")
        ):
            return f"binding {binding} is not a single storage buffer in set 0"
        if binding >= (count := len(dispatch.buffers)):
            return f"uses binding {binding}, and the case's `bindings` end at {count - 1}"
    push = push_variable(module, entry)
    if push and (size := size_of(module, pointee(module, push))) > 4 * dispatch.push_words:
        given = 4 * dispatch.push_words
        return f"has {size} bytes of push constants, and the case's `push` gives {given}"
    return None
