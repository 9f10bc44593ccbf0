"""Writes into the shader what the host tells it: constants, push constants, and its workgroup."""

from collections.abc import Sequence
from math import prod
from pathlib import PureWindowsPath

from msgspec.structs import replace

from coopcheck.checking.localise.probes import group_id
from coopcheck.checking.localise.sites import MATRIX
from coopcheck.checking.localise.variant import Variant, builtin_variable
from coopcheck.engines.shader import constant_values, module_of
from coopcheck.model.dispatch import PUSH, Dispatch
from coopcheck.spirv.interface import push_variable
from coopcheck.spirv.specialize import specialize, workgroup_size
from coopcheck.spirv.types import bits_of, chain, integer, pointee, steps


def without_folders(dispatch: Dispatch) -> Dispatch:
    """Removes the paths, the source text and the names that debug information holds."""
    variant = Variant(dispatch)
    for each in variant.module.code(variant.entry):
        each.place = each.place._replace(file=PureWindowsPath(each.place.file).name)
    return replace(variant.finished(), source=PureWindowsPath(dispatch.source).name)


def with_constants(dispatch: Dispatch) -> Dispatch:
    variant = Variant(dispatch)
    specialize(variant.module, constant_values(variant.module, dispatch.specialization))
    return replace(variant.finished(), constants=(), constant_ids=())


def with_push_constants(dispatch: Dispatch) -> Dispatch:
    """Freezes the 32-bit push constants that are read at a fixed place, except for addresses."""
    variant = Variant(dispatch)
    module, block = variant.module, push_variable(variant.module, variant.entry)
    addresses = {p.at + half for p in dispatch.all_pointers if p.holder == PUSH for half in (0, 4)}
    for each in module.code(variant.entry):
        if each.op != "OpLoad" or module[each.type].op not in ("OpTypeInt", "OpTypeFloat"):
            continue
        base, ids = chain(module, each.args[0])
        indices = [n for id in ids if (n := integer(module, id)) is not None]
        if base != block or len(indices) < len(ids) or bits_of(module, each.type) != 32:
            continue
        path = zip(steps(module, pointee(module, base), indices), indices, strict=True)
        if (at := sum(step.offset + step.stride * index for step, index in path)) not in addresses:
            word = int.from_bytes(dispatch.push_bytes[at : at + 4], "little")
            each.op, each.args = "OpBitcast", [variant.constant(word)]
    return variant.finished()


def as_only_workgroup(dispatch: Dispatch, group: int) -> Dispatch:
    """Dispatches a single workgroup, which sees the id of the workgroup `group`."""
    variant, place = Variant(dispatch), group_id(dispatch, group)
    module, size = variant.module, workgroup_size(*module_of(dispatch))
    first = [at * extent for at, extent in zip(place, size, strict=True)]
    values = {"WorkgroupId": place, "NumWorkgroups": dispatch.groups, "GlobalInvocationId": first}
    meant = {builtin_variable(module, name): name for name in values}
    for function in module.reachable(variant.entry):
        variant.code = []
        for each in function.body:
            base, indices = chain(module, each.args[0]) if each.op == "OpLoad" else ("", [])
            if name := meant.get(base):
                triple = _triple(variant, values[name], pointee(module, base))
                if name == "GlobalInvocationId":
                    if not any(first):
                        variant.code.append(each)
                        continue
                    type = module[triple].type
                    triple = variant.emit(
                        "OpIAdd", type, triple, variant.emit("OpLoad", type, base)
                    )
                if not indices:
                    each.op, each.args = "OpCopyObject", [triple]
                elif (axis := integer(module, indices[0])) is not None:
                    each.op, each.args = "OpCompositeExtract", [triple, str(axis)]
                else:
                    each.op, each.args = "OpVectorExtractDynamic", [triple, *indices]
            variant.code.append(each)
        function.body = variant.code
    return replace(variant.finished(), groups=(1, 1, 1), base_group=(0, 0, 0))


def with_half_the_invocations(dispatch: Dispatch, axis: int, subgroup_size: int) -> Dispatch | None:
    """Keeps subgroups whole. `with_constants` must have been applied before."""
    variant = Variant(dispatch)
    module, size = variant.module, list(workgroup_size(variant.module, variant.entry))
    scopes = {integer(module, each.args[1]) for each in module.declarations if each.op == MATRIX}
    was_whole = size[0] % subgroup_size == 0
    size[axis] //= 2
    if (
        dispatch.constants
        or not prod(size)
        or scopes - {3}
        or (was_whole and size[0] % subgroup_size)
    ):
        return None
    if constant := builtin_variable(module, "WorkgroupSize"):
        module[constant].args = list(map(variant.constant, size))
    for each in module.preamble:
        if each.args[1:2] == ["LocalSize"]:
            each.args[2:] = map(str, size)
        elif each.args[1:2] == ["LocalSizeId"]:
            each.args[2:] = map(variant.constant, size)
    return variant.finished()


def without_declaration(dispatch: Dispatch, name: str) -> Dispatch:
    """A capability or an extension. The validator says if it was needed."""
    variant = Variant(dispatch)
    module = variant.module
    module.preamble = [each for each in module.preamble if each.args not in ([name], [f'"{name}"'])]
    return variant.finished()


def _triple(variant: Variant, values: Sequence[int], type: str) -> str:
    parts = (variant.constant(value, variant.module[type].args[0]) for value in values)
    return variant.declare("OpConstantComposite", type, *parts)
