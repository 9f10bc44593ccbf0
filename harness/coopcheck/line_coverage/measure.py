"""Counts lines and branches in a worker, by interpreting a variant of the shader with counters.

The variant adds one to a word of a log at the start of each block, and to another word for the
arm that each branch takes. A line's count is that of the most frequent block with code from it.

Exact counts need every counter and every workgroup, and are made only for --coverage. By default
it is enough to know which lines were never reached. So the first and the last workgroup run first,
which usually settles that. Only if lines remain does the whole dispatch run again, with counters
in those lines alone.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

from coopcheck.base.resources import SHADERS
from coopcheck.checking.executions import Execution
from coopcheck.checking.localise.variant import MERGES, Variant, blocks_of, opening
from coopcheck.checking.localise.wiring import targets_of
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.shader import module_of
from coopcheck.explain.instrumenting import interpreted_log
from coopcheck.line_coverage.counts import BranchCount, FileCounts, LineCounts, summed
from coopcheck.spirv.module import Instruction, Module, Place
from coopcheck.spirv.specialize import workgroup_size

# Without --coverage, a dispatch beyond one of these is not interpreted a second time.
MAX_INVOCATIONS = 2**16
MAX_BUFFER_BYTES = 2**22

_NO_CODE = ("OpLabel", "OpVariable", "OpPhi", "OpUnreachable", *MERGES)
# The compiler adds these at the end of any block. They are a statement only on a line of their own.
_ENDINGS = ("OpBranch", "OpReturn")


@dataclass(frozen=True)
class SourceBlock:
    """A block of the shader with code from the user's files."""

    label: str
    places: frozenset[Place]
    last: Instruction

    @property
    def arms(self) -> int:
        """The ways in which its last instruction can go, or 0 if that is no choice."""
        if self.last.op == "OpSwitch":
            return len(self.last.args[1::2])
        return 2 if self.last.op == "OpBranchConditional" else 0


def count_lines(executions: Sequence[Execution], is_exact: bool) -> LineCounts:
    """Unless `is_exact`, there are no branches, and a count only tells whether it is zero."""
    own = (each for each in executions if each.is_interpreted and each.job.has_users_code)
    return summed(_of_execution(each, is_exact) for each in own)


def _of_execution(execution: Execution, is_exact: bool) -> LineCounts:
    dispatch = execution.dispatch
    module, entry = module_of(dispatch)
    blocks = list(_source_blocks(module, entry))
    if not blocks:
        return {}
    groups, is_complete = prod(dispatch.groups), not execution.is_sampled
    counts: dict[str, list[int]] = {}
    try:
        if is_exact:
            counts = _count(execution, blocks, with_arms=True)
        elif groups:
            counts = _count(execution, blocks, workgroups=sorted({0, groups - 1}))
            reached = {place for each in blocks if counts[each.label][0] for place in each.places}
            left = [each for each in blocks if not each.places <= reached]
            is_large = (
                groups * prod(workgroup_size(module, entry)) > MAX_INVOCATIONS
                or sum(map(len, dispatch.buffers)) > MAX_BUFFER_BYTES
            )
            if left and groups > 2 and is_large:
                is_complete = False
            elif left and groups > 2:
                counts |= _count(execution, left)
    except RefusalError:
        is_complete = False
    return _by_file(blocks, counts, is_complete)


def _source_blocks(module: Module, entry: str) -> Iterator[SourceBlock]:
    for function in module.reachable(entry):
        blocks = blocks_of(function)
        possible = _possible(blocks)
        previous = None
        for label, block in blocks.items():
            places = set()
            for each in block:
                is_added = each.op in _ENDINGS and each.place == previous
                if each.op not in _NO_CODE and not is_added and _is_users(each.place):
                    places.add(each.place)
                previous = each.place
            is_choice = block[-1].op in ("OpBranchConditional", "OpSwitch")
            if label in possible and (places or (is_choice and _is_users(block[-1].place))):
                yield SourceBlock(label, frozenset(places), block[-1])


def _possible(blocks: dict[str, list[Instruction]]) -> Collection[str]:
    """The blocks that some branch leads to. The others only complete a construct."""
    waiting, found = [next(iter(blocks))], set()
    while waiting:
        if (label := waiting.pop()) not in found:
            found.add(label)
            waiting += targets_of(blocks[label][-1])
    return found


def _is_users(place: Place) -> bool:
    """Our own files are named relative to shaders/, or by their whole path."""
    if not place.line or Path(place.file).is_relative_to(SHADERS):
        return False
    return Path(place.file).parts[:1] != ("shaders",) or not (SHADERS.parent / place.file).exists()


def _count(
    execution: Execution,
    blocks: Sequence[SourceBlock],
    with_arms: bool = False,
    workgroups: Sequence[int] | None = None,
) -> dict[str, list[int]]:
    """By label, how often the block was entered, and then how often each arm was taken."""
    slots, total = {}, 0
    for each in blocks:
        size = 1 + each.arms if with_arms else 1
        slots[each.label] = range(total, total + size)
        total += size
    variant = Variant(execution.dispatch)
    for function in variant.module.reachable(variant.entry):
        variant.code = []
        for label, block in blocks_of(function).items():
            start = block.index(opening(block)) + 1
            end = len(block) - (2 if len(block) > 2 and block[-2].op in MERGES else 1)
            variant.code += block[:start]
            if own := slots.get(label):
                variant.count_at(variant.constant(own[0]))
            variant.code += block[start:end]
            if own and len(own) > 1:
                variant.count_at(_slot_of_arm(variant, block[-1], own[1:]))
            variant.code += block[end:]
        function.body = variant.code
    log = interpreted_log(variant, total, execution, workgroups)
    return {label: log[own.start : own.stop].tolist() for label, own in slots.items()}


def _slot_of_arm(variant: Variant, branch: Instruction, slots: range) -> str:
    """Emits code that picks the slot of the arm that the branch is about to take."""
    selector, u32 = branch.args[0], variant.u32
    if branch.op == "OpBranchConditional":
        return variant.emit("OpSelect", u32, selector, *map(variant.constant, slots))
    chosen = variant.constant(slots[0])
    for slot, literal in zip(slots[1:], branch.args[2::2], strict=True):
        value = variant.declare("OpConstant", variant.module[selector].type, literal)
        is_taken = variant.emit("OpIEqual", variant.bool, selector, value)
        chosen = variant.emit("OpSelect", u32, is_taken, variant.constant(slot), chosen)
    return chosen


def _by_file(
    blocks: Sequence[SourceBlock], counts: dict[str, list[int]], is_complete: bool
) -> LineCounts:
    files: LineCounts = {}
    ordinals: Counter[Place] = Counter()
    for block in blocks:
        entered, *arms = counts.get(block.label, [0])
        for place in block.places:
            lines = files.setdefault(place.file, FileCounts(is_complete=is_complete)).lines
            lines[place.line] = max(lines.get(place.line, 0), entered)
        if arms and (place := block.last.place) in block.places:
            files[place.file].branches += [
                BranchCount(place.line, ordinals[place], arm, count)
                for arm, count in enumerate(arms)
            ]
            ordinals[place] += 1
    return files
