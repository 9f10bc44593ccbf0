"""Looks for one small change to one instruction, after which every output is right.

The candidates are the usual slips: the opposite operation, a constant or a mask that is slightly
off, or another push constant. The interpreter applies each as an edit, so no compiler is needed.
A change is reported only if it was tried on the whole dispatch, and made every output right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain, islice, zip_longest

import numpy as np

from coopcheck.checking import interpretation
from coopcheck.checking.bounds import stored_in
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.edits import ConstantEdit, Edit, Operand, Pushed
from coopcheck.explain.causes.miss import Miss
from coopcheck.explain.lineage import Lineage
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import ACCESS_CHAINS, integer, offset_of, pointee, storage_class

# Each try lowers the whole shader again, so a large one gets fewer.
INSTRUCTIONS_LOWERED = 250_000
MAX_TRIES = 600

_OPPOSITES = (
    ("OpFAdd", "OpFSub", "add", "subtract"),
    ("OpIAdd", "OpISub", "add", "subtract"),
    ("OpUDiv", "OpUMod", "take the quotient", "take the remainder"),
    ("OpConvertSToF", "OpConvertUToF", "convert a signed value", "convert an unsigned value"),
    ("OpSConvert", "OpUConvert", "extend the sign", "extend with zeros"),
    ("OpShiftLeftLogical", "OpShiftRightLogical", "shift left", "shift right"),
    ("OpULessThan", "OpULessThanEqual", "test with <", "test with <="),
    ("OpSLessThan", "OpSLessThanEqual", "test with <", "test with <="),
    ("FMax", "FMin", "take the maximum", "take the minimum"),
)
_SWAPS = {a: (b, f"{y} (now: {x})") for a, b, x, y in _OPPOSITES}
_SWAPS |= {b: (a, f"{x} (now: {y})") for a, b, x, y in _OPPOSITES}
_SWAPS["OpFNegate"] = ("OpCopyObject", "drop the minus sign")
_ARITHMETIC = (
    "OpI",
    "OpU",
    "OpS",
    "OpF",
    "OpBit",
    "OpExtInst",
    "OpVectorTimes",
    "OpTensorLayoutSet",
)


@dataclass(frozen=True)
class Repair:
    instruction: Instruction
    edit: Edit
    text: str


def find(miss: Miss, lineage: Lineage, suspects: Sequence[Instruction]) -> Repair | None:
    """The lines under suspicion come first, and of each instruction its likeliest change."""
    module, places = lineage.module, dict.fromkeys(each.place for each in suspects)
    data = lineage.instructions_of(lineage.nodes)
    near = [each for each in lineage.instructions.values() if each.place in places]
    tiers = (near + data, lineage.addressing([lineage.store]))
    repairs = chain.from_iterable(_in_rounds(module, dict.fromkeys(tier)) for tier in tiers)
    tries = min(MAX_TRIES, INSTRUCTIONS_LOWERED // len(lineage.instructions))
    return next(
        (each for each in islice(repairs, tries) if _works(each, miss, lineage.group)), None
    )


def _in_rounds(module: Module, instructions: dict[Instruction, None]) -> Iterator[Repair]:
    rounds = zip_longest(*(_repairs(module, each) for each in instructions))
    return (repair for each in rounds for repair in each if repair)


def _repairs(module: Module, each: Instruction) -> Iterator[Repair]:
    is_extended = each.op == "OpExtInst"
    operands = list(enumerate(each.args[2 * is_extended :]))
    if not (each.result and each.op.startswith(_ARITHMETIC)) or each.op == "OpFunctionCall":
        operands = []
    changes: list[tuple[int, tuple[Operand, str]]] = [
        (at, change)
        for at, id in operands
        if id in module.definitions
        for change in chain(_constants(module, each, id), _members(module, id))
    ]
    repairs = [Repair(each, Edit(operands={at: operand}), text) for at, (operand, text) in changes]
    if swap := _SWAPS.get(each.args[1] if is_extended else each.op):
        repairs.insert(0 if "Than" in each.op else 1, Repair(each, Edit(op=swap[0]), swap[1]))
    return iter(repairs)


def _constants(module: Module, user: Instruction, id: str) -> Iterator[tuple[Operand, str]]:
    constant = module[id]
    if constant.op == "OpConstantComposite" and len(set(constant.args)) == 1:
        constant = module[constant.args[0]]
    if constant.op != "OpConstant":
        return
    if (n := integer(module, constant.result)) is None:
        x = float.fromhex(constant.args[0]) if "x" in constant.args[0] else float(constant.args[0])
        yield from (
            (ConstantEdit(y), f"use {y:g}, not {x:g}") for y in (x + 1, x - 1, 2 * x, x / 2, -x)
        )
    elif user.op == "OpBitwiseAnd":
        masks = dict.fromkeys([n | n << 1, n | n >> 1, n | n << 2, n << 1, n >> 1])
        yield from (
            (ConstantEdit(m), f"use the mask {m:#x}, not {n:#x}") for m in masks if n != m < 2**32
        )
    else:
        numbers = dict.fromkeys([n + 1, n - 1, n // 2, 2 * n, n + 4])
        yield from (
            (ConstantEdit(m), f"use {m}, not {n}") for m in numbers if n != m and 0 <= m < 2**32
        )


def _members(module: Module, id: str) -> Iterator[tuple[Operand, str]]:
    """In place of a push constant, the others of its type, starting with the most alike in name."""
    load = module[id]
    if load.op != "OpLoad" or storage_class(module, load.args[0]) != "PushConstant":
        return
    if (chained := module[load.args[0]]).op not in ACCESS_CHAINS or len(chained.args) != 2:
        return
    block, own = pointee(module, chained.args[0]), integer(module, chained.args[1]) or 0
    names = {
        index: module.member_names.get((block, index), f"member {index}")
        for index, type in enumerate(module[block].args)
        if type == load.type
    }
    was = names.pop(own, "")
    for index in sorted(names, key=lambda i: -SequenceMatcher(None, was, names[i]).ratio()):
        yield Pushed(offset_of(module, block, index)), f"use {names[index]}, not {was}"


def _works(repair: Repair, miss: Miss, group: int) -> bool:
    """On the wrong element first, which takes one workgroup; then on all that was interpreted."""
    edits, output = {repair.instruction.number: repair.edit}, miss.output
    try:
        execution = interpretation.again(miss.execution, edits=edits, workgroups=[group])
        stored = stored_in(output, execution.outcome, execution.index_of(output))
        tolerance = stored.bounds + (0 if output.tolerance is None else output.tolerance)
        with np.errstate(invalid="ignore"):
            is_near = (np.abs(stored.values - output.expected) <= tolerance) & np.isfinite(
                tolerance
            )
        if not is_near.flat[miss.element or 0]:
            return False
        execution = interpretation.again(miss.execution, edits=edits)
    except RefusalError:
        return False
    return interpretation.is_mended(execution, miss.execution, miss.plan_run)
