"""Finds the cause of a race in an axis of the workgroup, or of the grid, that the shader ignores.

If a workgroup is 8 by 8 and the shader reads only the x of its ids, then eight invocations do
exactly the same work, and each of their stores races with the other seven. No barrier mends that.

The analysis is static, and errs towards "used": it follows each id through variables and calls,
and any use that it does not understand counts as a use of all three axes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from coopcheck.checking.executions import Execution, place_of
from coopcheck.engines.shader import module_of
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.specialize import workgroup_size
from coopcheck.spirv.types import ACCESS_CHAINS, integer, storage_class

_RACES = ("buffer-race", "shared-race", "equal-value-race")
_ALL_AXES = (0, 1, 2)
# These tell invocations apart without any id, or share work out among them.
_COOPERATIVE = ("OpAtomic", "OpGroup", "OpCooperative")
_SAME_IN_ALL = ("NumWorkgroups", "WorkgroupSize", "SubgroupSize", "NumSubgroups")


def with_unused_axes(findings: Sequence[Finding], execution: Execution) -> list[Finding]:
    """Each race of this execution says which axis is unused, if one is."""
    races = {place_of(each) for each in execution.outcome.findings if each.rule in _RACES}
    if not races:
        return list(findings)
    in_workgroup, in_grid = _unused(execution.dispatch)
    amended = []
    for each in findings:
        # Workgroups do not share their shared memory, so the grid cannot cause a race there.
        causes = in_workgroup + in_grid if each.rule == "buffer-race" else in_workgroup
        if place_of(each) in races and causes and causes[0][0] not in each.context:
            texts, fixes = zip(*causes, strict=True)
            each = replace(each, context=(*each.context, *texts), fix=fixes)
        amended.append(each)
    return amended


def _unused(dispatch: Dispatch) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """A sentence and a fix for each unused axis of the workgroup, and the same for the grid."""
    module, entry = module_of(dispatch)
    code = list(module.code(entry))
    if any(each.op.startswith(_COOPERATIVE) for each in code):
        return [], []
    users = defaultdict(list)
    for each in code:
        for id in each.args:
            users[id].append(each)
    local, of_grid = set[int](), set[int]()
    for id in list(module.annotations):
        name = (module.decoration(id, "BuiltIn") or [""])[0]
        if not name or name in _SAME_IN_ALL or id not in users:
            continue
        axes = set(_axes_read(module, users, id))
        if name != "WorkgroupId":
            local |= axes if name.endswith("alInvocationId") else set(_ALL_AXES)
        if name in ("WorkgroupId", "GlobalInvocationId"):
            of_grid |= axes

    in_workgroup, in_grid = [], []
    for axis, letter in enumerate("xyz"):
        if (size := workgroup_size(module, entry)[axis]) > 1 and axis not in local:
            text = (
                f"the shader never uses the workgroup's {letter} axis, so {size} invocations do "
                "the same work"
            )
            fix = f"make the workgroup's size 1 along {letter}, or use {letter} in the index"
            in_workgroup.append((text, fix))
        if (count := dispatch.groups[axis]) > 1 and axis not in of_grid:
            text = (
                f"the shader never uses the grid's {letter} axis, so {count:,} workgroups do the "
                "same work"
            )
            fix = f"dispatch 1 workgroup along {letter}, or use {letter} in the index"
            in_grid.append((text, fix))
    return in_workgroup, in_grid


def _axes_read(module: Module, users: dict[str, list[Instruction]], builtin: str) -> Iterator[int]:
    """The components of a built-in vector that the code may read."""
    waiting, seen = [builtin], set()  # each is the whole vector, or a pointer to it
    while waiting:
        if (id := waiting.pop()) in seen:
            continue
        seen.add(id)
        for each in users.get(id, ()):
            if each.op in ("OpLoad", "OpCopyObject"):
                waiting.append(each.result)
            elif each.op == "OpStore" and storage_class(module, each.args[0]) == "Function":
                is_variable = module[each.args[0]].op == "OpVariable"
                if is_variable:
                    waiting.append(each.args[0])
                elif each.args[0] != id:
                    yield from _ALL_AXES
            elif each.op == "OpFunctionCall":
                pairs = zip(each.args[1:], module.functions[each.args[0]].parameters, strict=True)
                waiting += [parameter.result for given, parameter in pairs if given == id]
            elif each.op == "OpCompositeExtract":
                yield int(each.args[1])
            elif each.op == "OpVectorShuffle" and each.args[0] == each.args[1]:
                yield from (int(word) % 3 for word in each.args[2:])
            elif each.op in ACCESS_CHAINS and (axis := integer(module, each.args[-1])) is not None:
                yield axis
            else:
                yield from _ALL_AXES
