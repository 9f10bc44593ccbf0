"""Copies functions from one module into another."""

from collections.abc import Mapping

from coopcheck.spirv.builder import Builder
from coopcheck.spirv.module import Function, Instruction, Module

SHARED_PREFIX = "twin_"
HOOK_PREFIX = "hook_"

_MERGED = ("OpVariable", "OpExtInstImport")


def link(into: Builder, library: Module, hooks: Mapping[str, str]) -> dict[str, str]:
    """Returns the new ids by name. A call of hook_NAME goes to the function `hooks[NAME]`.

    Variables that both have, as built-ins or with the shared prefix, become one.
    """
    module, prefix = into.module, into.fresh() + "_"
    candidates = (e for e in module.declarations + module.preamble if e.op in _MERGED)
    existing = {_identity(module, each): each.result for each in candidates}
    replaced = {
        each.result: existing[identity]
        for each in library.declarations + library.preamble
        if (identity := _identity(library, each)) and identity in existing
    }
    for id in library.functions:
        if library.name(id) in (f"{HOOK_PREFIX}{name}" for name in hooks):
            replaced[id] = hooks[library.name(id).removeprefix(HOOK_PREFIX)]

    def renamed(word: str) -> str:
        return replaced.get(word, prefix + word[1:]) if word.startswith("%") else word

    def copied(each: Instruction) -> Instruction:
        args = list(map(renamed, each.args))
        made = Instruction(each.op, args, renamed(each.result), renamed(each.type))
        if made.result:
            module.definitions[made.result] = made
        return made

    for each in library.preamble:
        if each.op in ("OpCapability", "OpExtension"):
            into.require(each.op, *each.args)
        elif each.op == "OpExtInstImport" and each.result not in replaced:
            module.preamble.append(copied(each))
    # In front, so that the module's own declarations can come to depend on them.
    module.declarations[:0] = [copied(e) for e in library.declarations if e.result not in replaced]
    for id, annotations in library.annotations.items():
        if id not in replaced:
            module.annotations[renamed(id)] = list(map(copied, annotations))
    for id, name in library.names.items():
        if name.startswith(SHARED_PREFIX):
            module.names[renamed(id)] = name
    for id, function in library.functions.items():
        if id not in replaced:
            parts = (list(map(copied, each)) for each in (function.parameters, function.body))
            module.functions[renamed(id)] = Function(copied(function.head), *parts)
    return {library.name(id): renamed(id) for id in library.functions}


def _identity(module: Module, each: Instruction) -> str | None:
    if each.op == "OpExtInstImport":
        return each.args[0]
    if each.op != "OpVariable":
        return None
    if built_in := module.decoration(each.result, "BuiltIn"):
        return built_in[0]
    name = module.names.get(each.result, "")
    return name if name.startswith(SHARED_PREFIX) else None
