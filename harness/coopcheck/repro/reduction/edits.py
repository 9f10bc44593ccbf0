"""Ways to make a shader smaller. Each lists its chances, and any run of them can be taken at once.

An edit need not leave the module valid or meaningful, since each candidate is checked.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from math import prod

from coopcheck.checking.localise.census import census
from coopcheck.checking.localise.sites import MATRIX
from coopcheck.checking.localise.variant import Variant, blocks_of
from coopcheck.checking.localise.wiring import BRANCHES, targets_of
from coopcheck.model.dispatch import Dispatch
from coopcheck.spirv.module import Function, Instruction

Chance = Callable[[], None]
Edit = Callable[[Variant, int], Iterator[Chance]]  # also given the subgroup size

_STORES = ("OpStore", "OpCooperativeMatrixStoreKHR", "OpCooperativeMatrixStoreTensorNV")
_STATEMENTS = (*_STORES, "OpControlBarrier", "OpMemoryBarrier", "OpAtomicStore", "OpCopyMemory")
_NO_VALUE = ("OpVariable", "OpUndef", "OpLabel")


def untaken_branches(variant: Variant, subgroup_size: int) -> Iterator[Chance]:
    entered = _entered(variant.dispatch, subgroup_size)
    for each in _branches(variant):
        if len(taken := [label for label in targets_of(each) if label in entered]) == 1:
            yield partial(_force, variant, each, taken[0])


def branches(way: int, variant: Variant, subgroup_size: int) -> Iterator[Chance]:
    """A loop's exit is only ever forced to be taken."""
    merges = (each for each in variant.module.code(variant.entry) if each.op == "OpLoopMerge")
    exits = {each.args[0] for each in merges}
    for each in _branches(variant):
        targets = targets_of(each)
        if targets[way] in exits or not exits.intersection(targets):
            yield partial(_force, variant, each, targets[way])


def statements(variant: Variant, subgroup_size: int) -> Iterator[Chance]:
    module = variant.module
    for function in module.reachable(variant.entry):
        for each in function.body:
            is_procedure = each.op == "OpFunctionCall" and module[each.type].op == "OpTypeVoid"
            if each.op in _STATEMENTS or is_procedure:
                yield partial(function.body.remove, each)


def stored_values(variant: Variant, subgroup_size: int) -> Iterator[Chance]:
    module = variant.module
    for each in module.code(variant.entry):
        is_computed = each.op in _STORES and not module[each.args[1]].op.startswith("OpConstant")
        if is_computed and (one := _constant(variant, module[each.args[1]].type, 1)):
            yield partial(each.args.__setitem__, 1, one)


def loops(variant: Variant, subgroup_size: int) -> Iterator[Chance]:
    for function in variant.module.reachable(variant.entry):
        for label, block in blocks_of(function).items():
            if block[-2].op == "OpLoopMerge":
                yield partial(_run_once, function, label)


def values(number: int, variant: Variant, subgroup_size: int) -> Iterator[Chance]:
    for function, each in _values(variant):
        if constant := _constant(variant, each.type, number):
            yield partial(_substitute, function, each, lambda id=constant: id)  # type: ignore[misc]


def operands(which: int, variant: Variant, subgroup_size: int) -> Iterator[Chance]:
    """A value gives way to one of its own operands."""
    known = variant.module.definitions
    for function, each in _values(variant):
        alike = [
            at for at, id in enumerate(each.args) if id in known and known[id].type == each.type
        ]
        if len(alike) > which and each.op != "OpFunctionCall":
            yield partial(_substitute, function, each, partial(each.args.__getitem__, alike[which]))


# In the order in which they pay. The second says whether many at once are likely to work.
EDITS: dict[str, tuple[Edit, bool]] = {
    "branches never taken": (untaken_branches, True),
    "statements": (statements, True),
    "stored values": (stored_values, True),
    "loops": (loops, True),
    "branches, to the second way": (partial(branches, -1), True),
    "branches, to the first way": (partial(branches, 0), True),
    "values, to 0": (partial(values, 0), False),
    "values, to their first operand": (partial(operands, 0), False),
    "values, to their second operand": (partial(operands, 1), False),
    "values, to 1": (partial(values, 1), False),
}


@lru_cache(maxsize=1)
def _entered(dispatch: Dispatch, subgroup_size: int) -> set[str]:
    counts = census(dispatch, subgroup_size, range(prod(dispatch.groups)))
    return {label for label, count in counts.items() if count.any()}


def _branches(variant: Variant) -> Iterator[Instruction]:
    for each in variant.module.code(variant.entry):
        if each.op in BRANCHES and not variant.module[each.args[0]].op.startswith("OpConstant"):
            yield each


def _values(variant: Variant) -> Iterator[tuple[Function, Instruction]]:
    for function in variant.module.reachable(variant.entry):
        yield from ((function, e) for e in function.body if e.type and e.op not in _NO_VALUE)


def _force(variant: Variant, branch: Instruction, label: str) -> None:
    """The edges stay, for spirv-opt to remove."""
    if branch.op == "OpBranchConditional":
        branch.args[0] = variant.declare(f"OpConstant{label == branch.args[1]}", variant.bool)
        return
    cases = dict(zip(branch.args[3::2], map(int, branch.args[2::2]), strict=True))
    unlisted = min(set(range(len(branch.args))) - set(map(int, branch.args[2::2])))
    branch.args[0] = variant.constant(
        cases.get(label, unlisted), variant.module[branch.args[0]].type
    )


def _constant(variant: Variant, type: str, number: int) -> str | None:
    found = variant.module[type]
    if found.op == "OpTypeBool":
        return variant.declare(f"OpConstant{bool(number)}", type)
    if found.op in ("OpTypeInt", "OpTypeFloat"):
        return variant.constant(number, type)
    if found.op in ("OpTypeVector", MATRIX):
        count = 1 if found.op == MATRIX else int(found.args[1])
        part = _constant(variant, found.args[0], number)
        return variant.declare("OpConstantComposite", type, *[part] * count)
    return None


def _rename(code: list[Instruction], old: str, new: str) -> None:
    for each in code:
        if old in each.args:
            each.args[:] = [new if id == old else id for id in each.args]


def _substitute(function: Function, each: Instruction, by: Callable[[], str]) -> None:
    """`by` is asked late, since an earlier edit may have changed the operands."""
    function.body.remove(each)
    _rename(function.body, each.result, by())


def _run_once(function: Function, header: str) -> None:
    """Makes a loop run only once. Its test must be its only exit."""
    blocks = blocks_of(function)
    labels, merge = list(blocks), blocks[header][-2]
    end = merge.args[0]
    inside = labels[labels.index(header) : labels.index(end)]
    exits = [label for label in inside if end in targets_of(blocks[label][-1])]
    latches = [label for label in inside if header in targets_of(blocks[label][-1])]
    if len(exits) > 1 or len(latches) != 1:
        return
    [latch], later = latches, function.body[function.body.index(blocks[end][0]) :]
    for label in exits:
        test = blocks[label][-1]
        test.op, test.args = "OpBranch", [next((t for t in targets_of(test) if t != end), end)]
        _rename([each for each in blocks[end] if each.op == "OpPhi"], label, latch)
    blocks[latch][-1].op, blocks[latch][-1].args = "OpBranch", [end]
    function.body.remove(merge)
    for phi in (each for each in blocks[header] if each.op == "OpPhi"):
        incoming = dict(zip(phi.args[1::2], phi.args[::2], strict=True))
        last = incoming.pop(latch, phi.result)
        if exits != [latch]:
            _rename(later, phi.result, last)
        phi.args[:] = [id for label, value in incoming.items() for id in (value, label)]
