"""Counts lines and branches in a worker, by interpreting a variant of the shader with counters.

The variant has a counter, which is a slot of its log, for each block and for each arm of each
branch. A line's count is that of the most frequent block with code from it.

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
from coopcheck.checking.interpretation import was_abandoned
from coopcheck.checking.localise.variant import MERGES, Variant, blocks_of, opening
from coopcheck.checking.localise.wiring import callbacks_of, targets_of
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
    # Counters would keep the interpreter from seeing that an endless loop repeats itself.
    if not blocks or was_abandoned(execution):
        return {}
    groups, is_complete = prod(dispatch.groups), not execution.is_sampled
    counts: dict[str, list[int]] = {}
    try:
        if is_exact:
            counts = _count(execution, blocks, with_arms=True)
        elif groups:
            # With atomics, the last workgroup may wait for one that has not run.
            may_wait = any(each.op.startswith("OpAtomic") for each in module.code(entry))
            first = [0] if may_wait else sorted({0, groups - 1})
            counts = _count(execution, blocks, workgroups=first)
            reached = {place for each in blocks if counts[each.label][0] for place in each.places}
            left = [each for each in blocks if not each.places <= reached]
            is_large = (
                groups * prod(workgroup_size(module, entry)) > MAX_INVOCATIONS
                or sum(map(len, dispatch.buffers)) > MAX_BUFFER_BYTES
            )
            if left and groups > len(first) and is_large:
                is_complete = False
            elif left and groups > len(first):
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
    callbacks, counters = callbacks_of(variant.module, variant.entry), _Counters(variant)
    for function in variant.module.reachable(variant.entry):
        is_callback = function.head.result in callbacks
        variant.code = []
        for label, block in blocks_of(function).items():
            start = block.index(opening(block)) + 1
            end = len(block) - (2 if len(block) > 2 and block[-2].op in MERGES else 1)
            own = slots.get(label, range(0))
            variant.code += block[:start]
            if own:
                counters.add(own[0], variant.constant(1), is_callback)
            variant.code += block[start:end]
            if len(own) > 1:
                for slot, amount in zip(own[1:], _arms_taken(variant, block[-1]), strict=True):
                    counters.add(slot, amount, is_callback)
            variant.code += block[end:]
        function.body = variant.code
    counters.start_and_finish()
    log = interpreted_log(variant, total, execution, workgroups)
    return {label: log[own.start : own.stop].tolist() for label, own in slots.items()}


class _Counters:
    """Emits the code that counts.

    Atomics are slow in the interpreter. So an invocation counts in private variables, and adds them
    to the log when it returns. A callback belongs to no invocation, and adds to the log at once.
    """

    def __init__(self, variant: Variant) -> None:
        self._variant = variant
        self._variables: dict[int, str] = {}  # by slot

    def add(self, slot: int, amount: str, is_callback: bool) -> None:
        variant, u32 = self._variant, self._variant.u32
        if is_callback:
            self._add_to_log(slot, amount)
            return
        self._variables[slot] = variable = variant.variable("Private", u32)
        before = variant.emit("OpLoad", u32, variable)
        variant.do("OpStore", variable, variant.emit("OpIAdd", u32, before, amount))

    def start_and_finish(self) -> None:
        """Makes the entry point clear the variables first, and add them to the log last."""
        variant = self._variant
        entry = variant.module.functions[variant.entry]
        start = opening(next(iter(blocks_of(entry).values())))
        variant.code = []
        for each in entry.body:
            if each.op == "OpReturn":
                for slot, variable in self._variables.items():
                    self._add_to_log(slot, variant.emit("OpLoad", variant.u32, variable))
            variant.code.append(each)
            if each is start:
                for variable in self._variables.values():
                    variant.do("OpStore", variable, variant.constant(0))
        entry.body = variant.code

    def _add_to_log(self, slot: int, amount: str) -> None:
        self._variant.count_at(self._variant.constant(slot))
        self._variant.code[-1].args[-1] = amount  # `count_at` adds one


def _arms_taken(variant: Variant, branch: Instruction) -> list[str]:
    """Emits, for each arm, a value that is 1 if the branch is about to take it, and otherwise 0."""
    selector, u32 = branch.args[0], variant.u32
    one, zero = variant.constant(1), variant.constant(0)
    if branch.op == "OpBranchConditional":
        if_true = variant.emit("OpSelect", u32, selector, one, zero)
        return [if_true, variant.emit("OpISub", u32, one, if_true)]
    default, cases = one, []
    for literal in branch.args[2::2]:
        value = variant.declare("OpConstant", variant.module[selector].type, literal)
        is_taken = variant.emit("OpIEqual", variant.bool, selector, value)
        cases.append(variant.emit("OpSelect", u32, is_taken, one, zero))
        default = variant.emit("OpISub", u32, default, cases[-1])
    return [default, *cases]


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
