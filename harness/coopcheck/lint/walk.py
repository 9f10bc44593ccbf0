"""Follows every path through a shader, and notes what reaches each matrix load and store.

Calls are entered. A loop is followed iteration by iteration while its exit is certain and the
budget lasts, and then with whatever all the remaining iterations have in common.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from coopcheck.lint.semantics import Frame, declared_values
from coopcheck.lint.values import Choice, KnownPointer, KnownState, Value, join
from coopcheck.spirv.flow import Block, ordered_blocks
from coopcheck.spirv.matrices import TRANSFERS, callbacks_of
from coopcheck.spirv.module import Instruction, Module, Place
from coopcheck.spirv.types import bits_of

UNROLLING_STEPS = 40_000
MAX_STEPS = 400_000
IDLE_ITERATIONS = 32  # of a loop that loads and stores no matrix
MAX_DEPTH = 100  # of calls and loops

Calls = tuple[Instruction, ...]


class TooComplexError(Exception):
    pass


@dataclass(frozen=True)
class Visit:
    operands: tuple[Value, ...]  # in the order of the instruction's
    choices: frozenset[Choice]

    @property
    def is_doubtful(self) -> bool:
        """Whether this is in an iteration that an unknown condition may skip."""
        return any(choice.in_loop for choice in self.choices)


@dataclass
class _Call:
    calls: Calls
    frame: Frame
    blocks: list[Block]
    index: dict[str, int]
    waiting: dict[str, KnownState] = field(default_factory=dict)  # by label
    returned: tuple[KnownState, Value] | None = None


class Walk:
    def __init__(self, module: Module) -> None:
        self.visits: dict[tuple[Instruction, Calls], list[Visit]] = defaultdict(list)
        self.choices_before: dict[Place, frozenset[Choice]] = {}  # each setter, on every visit
        self._module = module
        self._declared, self._initial = declared_values(module)
        self._blocks = cache(lambda function: ordered_blocks(module.functions[function]))
        self._stores = cache(self._private_targets)
        self._steps = self._transfers = 0
        self._loops: list[str | None] = []  # the exit of each, during its first iteration

    def enter(self, function: str) -> None:
        self._call(function, [], KnownState(dict(self._initial)), ())

    def _call(
        self, function: str, arguments: Sequence[Value], state: KnownState, calls: Calls
    ) -> tuple[KnownState, Value] | None:
        frame, blocks = Frame(self._module, self._declared), self._blocks(function)
        parameters = (each.result for each in self._module.functions[function].parameters)
        frame.update(zip(parameters, arguments, strict=True))
        index = {block.label: at for at, block in enumerate(blocks)}
        call = _Call(calls, frame, blocks, index, {blocks[0].label: state})
        self._run(call, 0, len(blocks))
        if call.returned:
            for each in blocks[0].body:
                call.returned[0].memory.pop(each.result, None)
        return call.returned

    def _run(self, call: _Call, start: int, end: int) -> None:
        if len(call.calls) + len(self._loops) > MAX_DEPTH:
            raise TooComplexError
        for at in range(start, end):
            block = call.blocks[at]
            if state := call.waiting.pop(block.label, None):
                if block.loop_exit:
                    self._loop(call, at, state)
                else:
                    self._block(call, block, state)

    def _loop(self, call: _Call, at: int, state: KnownState) -> None:
        header = call.blocks[at]
        assert header.loop_exit
        end, transfers = call.index[header.loop_exit], self._transfers
        self._loops.append(header.loop_exit)
        iterations, is_certain = 0, True
        while True:
            waiting, returned = dict(call.waiting), call.returned
            self._block(call, header, KnownState(dict(state.memory), state.choices))
            self._run(call, at + 1, end)
            self._loops[-1] = None
            if not (again := call.waiting.pop(header.label, None)):
                break
            iterations += 1
            is_certain &= (
                all(waiting.get(label) is each for label, each in call.waiting.items())
                and returned is call.returned
                and self._steps < UNROLLING_STEPS
                and (iterations < IDLE_ITERATIONS or self._transfers > transfers)
            )
            if not is_certain and (again := state.joined(again)) == state:
                break
            state = again
        self._loops.pop()

    def _block(self, call: _Call, block: Block, state: KnownState) -> None:
        self._steps += len(block.body) + len(state.memory) // 8
        if self._steps > MAX_STEPS:
            raise TooComplexError
        frame = call.frame
        for each in block.body[:-1]:
            if each.op == "OpFunctionCall":
                arguments = [frame[id] for id in each.args[1:]]
                returned = self._call(each.args[0], arguments, state, (*call.calls, each))
                if not returned:
                    return
                state, frame[each.result] = returned
                continue
            if each.op in TRANSFERS:
                self._transfers += 1
                operands = tuple(frame[id] for id in each.args)
                self.visits[each, call.calls].append(Visit(operands, state.choices))
            elif each.op.startswith("OpTensor"):
                earlier = self.choices_before.get(each.place, state.choices)
                self.choices_before[each.place] = earlier & state.choices
            for callback in callbacks_of(self._module, each):
                for variable in self._stores(callback):
                    state.memory.pop(variable, None)
            frame.execute(each, state.memory)
        self._leave(call, block, state)

    def _leave(self, call: _Call, block: Block, state: KnownState) -> None:
        last, frame = block.body[-1], call.frame
        if last.op in ("OpReturn", "OpReturnValue"):
            value = frame[last.args[0]] if last.args else None
            earlier, other = call.returned or (None, value)
            call.returned = state.joined(earlier), join(value, other)
        targets = self._possible_targets(block, frame)
        # Whatever a loop's bound, its first iteration is there to be run.
        in_loop = bool(self._loops) and self._loops[-1] not in targets
        for target in targets:
            onward = state
            if len(targets) > 1:
                choices = state.choices | {Choice(last, target, in_loop)}
                onward = KnownState(dict(state.memory), choices)
            for phi in call.blocks[call.index[target]].phis:
                onward.memory[phi.result] = frame[phi.args[phi.args.index(block.label) - 1]]
            call.waiting[target] = onward.joined(call.waiting.get(target))

    def _possible_targets(self, block: Block, frame: Frame) -> list[str]:
        last = block.body[-1]
        selector = frame[last.args[0]] if last.args else None
        if isinstance(selector, int) and last.op == "OpBranchConditional":
            return [last.args[1 if selector else 2]]
        if isinstance(selector, int) and last.op == "OpSwitch":
            limit = 1 << bits_of(self._module, self._module[last.args[0]].type)
            cases = zip(last.args[2::2], last.args[3::2], strict=True)
            return [next((to for n, to in cases if int(n) % limit == selector), last.args[1])]
        return block.targets()

    def _private_targets(self, callback: str) -> set[str]:
        """The global variables that a callback may change."""
        used = (
            id for each in self._module.code(callback) if each.op != "OpLoad" for id in each.args
        )
        return {id for id in used if isinstance(self._declared.get(id), KnownPointer)}
