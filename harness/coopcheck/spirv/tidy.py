"""Makes a module valid again after it has been edited.

Code that edits a module declares types and constants freely, although SPIR-V forbids declaring
most types twice. `tidy` merges the duplicates, keeps only one entry point and what it uses, and
puts the sections back in the order that the specification demands (section 2.4).
"""

from coopcheck.spirv.module import Instruction, Module

_SECTIONS = ("OpCapability", "OpExtension", "OpExtInstImport", "OpMemoryModel", "OpEntryPoint")
_SCALARS = ("OpTypeVoid", "OpTypeBool", "OpTypeInt", "OpTypeFloat")


def tidy(module: Module, entry: str) -> None:
    staged = ("OpEntryPoint", "OpExecutionMode")
    module.preamble = [
        e for e in module.preamble if not e.op.startswith(staged) or entry in e.args[:2]
    ]
    module.functions = {each.head.result: each for each in module.reachable(entry)}
    # These depend on nothing else, so any declaration can be changed to use them.
    module.declarations.sort(key=lambda e: (e.op not in _SCALARS, e.op != "OpConstant"))
    _merge(module)
    _drop_unused(module)

    [point] = module.in_preamble("OpEntryPoint")
    point.args[3:] = [each.result for each in module.declarations if each.op == "OpVariable"]
    module.preamble.sort(
        key=lambda e: _SECTIONS.index(e.op) if e.op in _SECTIONS else len(_SECTIONS)
    )


def _merge(module: Module) -> None:
    same: dict[str, str] = {}  # the id that replaces each duplicate

    def rewrite(each: Instruction) -> None:
        each.type, each.args = same.get(each.type, each.type), [same.get(w, w) for w in each.args]

    # A pointer that is used before its declaration has to keep its id.
    forward = {each.args[0] for each in module.declarations if each.op == "OpTypeForwardPointer"}
    first: dict[object, str] = {}
    kept = []
    for each in module.declarations:
        rewrite(each)
        if each.op.startswith(("OpType", "OpConstant")) and each.result not in ("", *forward):
            notes = sorted(note.args[1:] for note in module.annotations.get(each.result, ()))
            key = (each.op, each.type, *each.args, *map(tuple, notes))
            if first.setdefault(key, each.result) != each.result:
                same[each.result] = first[key]
                continue
        kept.append(each)
    module.declarations = kept

    code = [each for function in module.functions.values() for each in function.instructions()]
    for each in (*module.preamble, *code):
        rewrite(each)
    for each in code:
        if each.op in ("OpBitcast", "OpCopyLogical") and module[each.args[0]].type == each.type:
            each.op = "OpCopyObject"


def _drop_unused(module: Module) -> None:
    code = [each for function in module.functions.values() for each in function.instructions()]
    modes = [each for each in module.preamble if each.op != "OpEntryPoint"]
    waiting = [id for each in (*code, *modes) for id in each.ids()]
    waiting += [
        id for id in module.annotations if module.decoration(id, "BuiltIn") == ["WorkgroupSize"]
    ]
    declared = {each.result: each for each in module.declarations}
    used = {each.result for each in code}
    while waiting:
        if (id := waiting.pop()) in declared and id not in used:
            used.add(id)
            waiting += declared[id].ids()
    module.declarations = [e for e in module.declarations if (e.result or e.args[0]) in used]
    for id in module.annotations.keys() - used:
        del module.annotations[id]
