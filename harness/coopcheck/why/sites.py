"""The instructions at which an invocation's path is recorded, and the words for each record.

A site names its operands as the source does, for example `tile[row][3]` or `p.count`. The values
of the indices are known only when the shader runs, so a name is a list of texts and ids, and the
path's record supplies a value for each id.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from coopcheck.spirv.matrices import STORE, STORE_TENSOR
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import chain, integer, pointee
from coopcheck.why.printf import Value, formatted

MAX_NAMED_OPERANDS = 6  # of a condition
BRANCHES = ("OpBranchConditional", "OpSwitch")
STORES = ("OpStore", "OpCopyMemory", STORE, STORE_TENSOR)

_SCALARS = ("OpTypeBool", "OpTypeInt", "OpTypeFloat")
_VECTOR_COMPONENTS = "xyzw"


@dataclass(frozen=True)
class SourceName:
    """Such as `y[{}].d`, with the ids of the indices that fill its gaps."""

    parts: tuple[str, ...]  # one more than there are indices
    indices: tuple[str, ...] = ()

    def spelt(self, values: Mapping[str, Value]) -> str:
        filled = [str(values[id][0]) for id in self.indices]
        return "".join(part + index for part, index in zip(self.parts, [*filled, ""], strict=True))


@dataclass(frozen=True, eq=False)
class PathSite:
    instruction: Instruction
    function: str
    block: str
    subject: tuple[str, ...] = ()  # the stored value, the condition, or the printed values
    target: SourceName | None = None  # of a store, or the function of a call
    inputs: tuple[tuple[SourceName, str], ...] = ()  # the variables in a condition, with their ids

    @property
    def operands(self) -> list[str]:
        """The ids whose values are recorded."""
        ids = [*self.subject, *(self.target.indices if self.target else ())]
        for name, id in self.inputs:
            ids += [id, *name.indices]
        return list(dict.fromkeys(ids))

    def describe(self, values: Mapping[str, Value]) -> str:
        op = self.instruction.op
        if op == "DebugPrintf":
            text = formatted(self.instruction.args[0], [values[id] for id in self.subject])
            return f"prints: {text}"
        if op in BRANCHES:
            outcome = _spelt(values[self.subject[0]])
            if op == "OpSwitch":
                outcome = f"switches on {outcome}"
            inputs = dict.fromkeys(
                f"{n.spelt(values)} = {_spelt(values[i])}" for n, i in self.inputs
            )
            return f"{outcome}, with {', '.join(inputs)}" if inputs else outcome
        assert self.target
        target = self.target.spelt(values)
        if op == "OpFunctionCall":
            return f"calls {target}"
        if op.startswith("OpAtomic"):
            return f"{op.removeprefix('Op')} on {target}"
        if self.subject:
            return f"{target} = {_spelt(values[self.subject[0]])}"
        return f"stores to {target}"


def site_of(module: Module, each: Instruction, function: str, block: str) -> PathSite | None:
    if each.op == "DebugPrintf":
        return PathSite(each, function, block, subject=tuple(each.args[1:]))
    if each.op == "OpFunctionCall":
        return PathSite(each, function, block, target=SourceName((module.name(each.args[0]),)))
    if each.op in BRANCHES:
        inputs = tuple(_inputs_of(module, each.args[0]))[:MAX_NAMED_OPERANDS]
        return PathSite(each, function, block, subject=(each.args[0],), inputs=inputs)
    if each.op in STORES or each.op.startswith("OpAtomic"):
        has_value = each.op == "OpStore" and _is_recordable(module, each.args[1])
        subject = (each.args[1],) if has_value else ()
        return PathSite(each, function, block, subject, target=_name_of(module, each.args[0]))
    return None


def _is_recordable(module: Module, id: str) -> bool:
    return module.type_of(id).op in (*_SCALARS, "OpTypeVector")


def _inputs_of(module: Module, condition: str) -> Iterator[tuple[SourceName, str]]:
    """The loads, named values and calls that a condition is computed from, from left to right."""
    waiting, seen = [condition], set()
    while waiting:
        each = module[waiting.pop()]
        if each.result in seen or not each.type or not _is_recordable(module, each.result):
            continue
        seen.add(each.result)
        if each.op == "OpLoad":
            yield _name_of(module, each.args[0]), each.result
        elif each.result in module.names:
            yield SourceName((module.name(each.result),)), each.result
        elif each.op == "OpFunctionCall":
            yield SourceName((f"{module.name(each.args[0])}(...)",)), each.result
        elif each.op != "OpPhi":  # the operands of a phi need not have been computed
            waiting += [id for id in reversed(each.args) if id in module.definitions]


def _name_of(module: Module, pointer: str) -> SourceName:
    root, indices = chain(module, pointer)
    parts, ids = [module.names.get(root, "")], []
    if module[root].op == "OpLoad":  # a buffer reference, which has the name of its variable
        holder = _name_of(module, module[root].args[0])
        parts, ids = list(holder.parts), list(holder.indices)
    type = module[pointee(module, root)]
    if parts == [""] and not (indices and (type.result, 0) in module.member_names):
        binding = module.number(root, "Binding")
        parts = [root if binding is None else f"binding{binding}"]
    for index in indices:
        known = integer(module, index)
        if type.op == "OpTypeStruct":
            assert known is not None
            member = module.member_names.get((type.result, known), "")
            # Compilers of HLSL, Slang and WGSL wrap a buffer's array in a struct of their own.
            is_wrapper = len(type.args) == 1 and (not member or member.startswith(("@", "__")))
            if not is_wrapper:
                separator = "" if parts == [""] else "."
                parts[-1] += separator + (member or f"member{known}")
            type = module[type.args[known]]
            continue
        if known is not None and type.op == "OpTypeVector" and known < len(_VECTOR_COMPONENTS):
            parts[-1] += f".{_VECTOR_COMPONENTS[known]}"
        else:
            parts[-1] += "["
            parts.append("]")
            ids.append(index)
        type = module[type.args[0]]
    return SourceName(tuple(parts), tuple(ids))


def _spelt(value: Value) -> str:
    scalars = [f"{each:.9g}" if isinstance(each, float) else str(each).lower() for each in value]
    return scalars[0] if len(scalars) == 1 else f"({', '.join(scalars)})"
