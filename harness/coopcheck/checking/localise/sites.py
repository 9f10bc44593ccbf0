"""What can be logged of an instruction, so that every correct device logs the same."""

from collections import defaultdict
from dataclasses import dataclass

from coopcheck.base.components import Array
from coopcheck.checking.localise.wiring import BARRIER, BRANCHES, Wiring, is_tangled
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import PHYSICAL, chain, integer, pointee

MATRIX = "OpTypeCooperativeMatrixKHR"
MAX_SCALARS = 16  # of a value that is logged
_NUMBERS = ("OpTypeInt", "OpTypeFloat", "OpTypeBool")
_NO_WORK = ("OpVariable", "OpUndef", "OpFunctionCall", "OpFunctionParameter", "OpLabel")


@dataclass(frozen=True)
class Site:
    instruction: Instruction
    operands: tuple[str, ...]  # with the indices in place of a pointer, and without constants
    result: str  # the type of what comes of it, which for a store is read back; or nothing
    count: int  # the most that one invocation runs it


def parts_of(module: Module, type: str) -> list[tuple[tuple[int, ...], str]] | None:
    """The path to each scalar, vector or matrix in it, with its type; None if it has others."""
    found = module[type]
    if found.op in (*_NUMBERS, "OpTypeVector", MATRIX):
        return [((), type)]
    if found.op == "OpTypeStruct":
        members = found.args
    elif found.op in ("OpTypeArray", "OpTypeMatrix"):
        is_array = found.op == "OpTypeArray"
        length = integer(module, found.args[1]) if is_array else int(found.args[1])
        members = found.args[:1] * min(length or MAX_SCALARS + 1, MAX_SCALARS + 1)
    else:
        return None
    parts = []
    for index, member in enumerate(members):
        if (inner := parts_of(module, member)) is None or module[member].op == MATRIX:
            return None
        parts += [((index, *path), part) for path, part in inner]
    return parts if len(parts) <= MAX_SCALARS else None


class Sites:
    def __init__(self, wiring: Wiring, counts: dict[str, Array], subgroup_size: int) -> None:
        self._wiring, self._module = wiring, wiring.module
        self._counts, self._subgroup_size = counts, subgroup_size
        self._free = _left_to_the_device(wiring)
        self.lanes = len(next(iter(counts.values())))

    def ran(self, each: Instruction) -> bool:
        counts = self._counts.get(self._wiring.label_of.get(each, ""))
        return counts is None or bool(counts.any())

    def at(self, each: Instruction) -> Site | None:
        """None unless logging it settles whether all is well up to there."""
        site = self.partly_at(each)
        is_step = each.op in (*BRANCHES, BARRIER) or self._wiring.is_store(each)
        if not site or each in self._free or each.op in _NO_WORK:
            return None
        stored = self._wiring.operands(each)[1:] if self._wiring.is_store(each) else ()
        if each.op == "OpCopyMemory" or not all(self._can_log(id, each) for id in stored):
            return None
        return site if site.result or is_step else None

    def partly_at(self, each: Instruction) -> Site | None:
        wiring, module = self._wiring, self._module
        counts = self._counts.get(wiring.label_of.get(each, ""))
        if counts is None or not counts.any():
            return None
        operands: list[str] = []
        for id in () if each.op == "OpPhi" else wiring.operands(each):
            operands += chain(module, id)[1] if wiring.is_pointer(id) else [id]
        varying = (id for id in operands if not module[id].op.startswith(("OpConstant", "OpUndef")))
        logged = tuple(id for id in dict.fromkeys(varying) if self._can_log(id, each))
        result = each.args[1] if each.op == "OpStore" else each.result
        type = module[result].type if result and self._can_log(result, each) else ""
        return Site(each, logged, type, int(counts.max()))

    def _can_log(self, id: str, where: Instruction) -> bool:
        module = self._module
        if module[id] in self._free or not parts_of(module, module[id].type):
            return False
        if (type := module.type_of(id)).op != MATRIX:
            return True
        # A matrix is logged by a matrix store, which all of its scope must reach together.
        counts = self._counts[self._wiring.label_of[where]]
        team = self._subgroup_size if integer(module, type.args[1]) == 3 else len(counts)
        if len(counts) % team or not all(integer(module, size) for size in type.args[2:4]):
            return False
        return is_tangled(where) or not counts.reshape(-1, team).std(axis=1).any()


def _left_to_the_device(wiring: Wiring) -> set[Instruction]:
    """All that follows from an address, or from which invocation holds a matrix's element."""
    module = wiring.module
    found = [each for each in wiring.code if _is_choice(wiring, each)]
    addresses = [each for each in wiring.code if _makes_pointer(wiring, each)]
    for each in addresses:  # back to where the address was read
        integers = (e for e in wiring.inputs(each) if e not in addresses)
        addresses += dict.fromkeys(e for e in integers if _may_hold_address(wiring, e))
    found += (each for each in addresses if _may_hold_address(wiring, each))
    if not found:
        return set()

    users = defaultdict(list)
    for each in wiring.function_of:
        for source in (*wiring.inputs(each), *wiring.controllers(each)):
            users[source].append(each)
    free = set(found)
    for each in found:
        for user in users[each]:
            type = module.type_of(user.result) if user.type else None
            is_whole = type and (type.op == MATRIX or type.args[:1] == [PHYSICAL])
            if user not in free and not is_whole:
                free.add(user)
                found.append(user)
    return free


def _is_choice(wiring: Wiring, each: Instruction) -> bool:
    module, operands = wiring.module, wiring.operands(each)
    if each.op in ("OpConvertPtrToU", "OpCooperativeMatrixLengthKHR"):
        return True
    if any(module[id].args[:1] == ["CooperativeMatrixLengthKHR"] for id in operands):
        return True
    if each.op == "OpBitcast":
        return wiring.is_pointer(operands[0]) and not wiring.is_pointer(each.result)
    if each.op == "OpCompositeExtract":
        return _enters_matrix(module, module[operands[0]].type, each.args[1:])
    if each.op in ("OpLoad", "OpStore"):
        base, indices = chain(module, each.args[0])
        numbers = [str(integer(module, id) or 0) for id in indices]
        return _enters_matrix(module, pointee(module, base), numbers)
    return False


def _enters_matrix(module: Module, type: str, indices: list[str]) -> bool:
    for index in indices:
        if module[type].op == MATRIX:
            return True
        type = module[type].args[int(index) if module[type].op == "OpTypeStruct" else 0]
    return False


def _makes_pointer(wiring: Wiring, each: Instruction) -> bool:
    is_cast = each.op in ("OpConvertUToPtr", "OpBitcast") and wiring.is_pointer(each.result)
    return is_cast and not wiring.is_pointer(each.args[0])


def _may_hold_address(wiring: Wiring, each: Instruction) -> bool:
    module = wiring.module
    value = each.args[1] if each.op == "OpStore" else each.result
    if not value or not module[value].type:
        return each.op == "OpReturnValue"
    type = module.type_of(value)
    is_pair = type.op == "OpTypeVector" and type.args[1] == "2"
    return is_pair or (type.op == "OpTypeInt" and type.args[0] == "64")
