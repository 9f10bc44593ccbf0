"""Shrinks a dispatch while it keeps its fault, by trying one smaller candidate after another.

The search is greedy. It keeps the best dispatch so far, changes it in one way, and takes the result
if that still meets the goal. It shrinks the number of workgroups first, then the shader, and then
the data. This file runs in the parent process and only chooses candidates. A worker builds and
tests each, since either step may crash or hang.
"""

import contextlib
import hashlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from coopcheck.base.errors import SourceError
from coopcheck.base.workers.pool import Loss
from coopcheck.checking.localise.variant import Variant
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.vulkan.session import Announce
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.needs import declared
from coopcheck.repro.reduction import data, freezing, programs
from coopcheck.repro.reduction.edits import EDITS
from coopcheck.repro.reduction.goal import Goal
from coopcheck.repro.reduction.measure import instructions_in_functions
from coopcheck.repro.warm_worker import WarmWorker
from coopcheck.spirv.tools import SpirvError

# More data than this slows each candidate down, so it is then shrunk before the shader.
MUCH_DATA_BYTES = 2**18
PARTS_OF_A_BUFFER = 8  # in which the user's bytes are blanked, if not all of them can be
MIN_INTERPRETER_TIMEOUT = 5  # seconds, which also allow for starting a worker
SECONDS_BETWEEN_REPORTS = 5
SECONDS_TO_FINISH = 30  # after the limit, to take out what is no longer used

# spirv-opt leaves these even if unused. Others may change the meaning without any instruction.
_SURELY_CHECKED = ("Cooperative", "Tensor", "GroupNonUniform", "SPV_KHR_cooperative", "SPV_NV_")

Change = Callable[[Dispatch], Dispatch | None]


@dataclass(frozen=True)
class Size:
    workgroups: int
    bytes: int
    instructions: int

    @classmethod
    def of(cls, dispatch: Dispatch) -> "Size":
        memory = sum(map(len, dispatch.buffers))
        return cls(math.prod(dispatch.groups), memory, instructions_in_functions(dispatch.spirv))

    def __str__(self) -> str:
        groups = "1 workgroup" if self.workgroups == 1 else f"{self.workgroups:,} workgroups"
        return f"{groups}, {self.bytes:,} bytes, {self.instructions:,} instructions"


class Reduction:
    """One search. At every moment, `best` is the smallest known dispatch that meets the goal."""

    def __init__(
        self, dispatch: Dispatch, goal: Goal, worker: WarmWorker, report: Callable[[str], None]
    ) -> None:
        self.best, self.tried, self.is_cut_short = dispatch, 0, False
        self._goal, self._worker, self._report = goal, worker, report
        self._tidying: Sequence[str] = ()
        self._answers: dict[bytes, bool] = {}
        self._started = self._reported = self._deadline = time.monotonic()
        self._step = ""
        self._interpreter_timeout = math.inf  # since a candidate may loop for ever

    def run(self, seconds: float, group: int) -> Dispatch:
        """`group` is a workgroup that goes wrong."""
        self._deadline = self._started + seconds
        try:
            self._shrink_workgroups(group)
            if Size.of(self.best).bytes > MUCH_DATA_BYTES:
                self._shrink_data(is_thorough=False)
            if not self._goal.error:
                self._shrink_shader()
        except (TimeoutError, KeyboardInterrupt):
            self.is_cut_short = True
        self._deadline = max(self._deadline, time.monotonic() + min(seconds, SECONDS_TO_FINISH))
        with contextlib.suppress(TimeoutError):
            self._shrink_data(is_thorough=True)
        return self.best

    def _shrink_workgroups(self, group: int) -> None:
        self._begin("workgroups")
        is_plain = math.prod(self.best.groups) == 1 and not any(self.best.base_group)
        if not is_plain and not self._take(
            replace(self.best, groups=(1, 1, 1), base_group=(0, 0, 0))
        ):
            self._change(partial(freezing.as_only_workgroup, group=group))
        for axis in range(3):
            while (groups := self.best.groups)[axis] > 1:
                x, y, z = (n // 2 if at == axis else n for at, n in enumerate(groups))
                if not self._take(replace(self.best, groups=(x, y, z))):
                    break

    def _shrink_data(self, is_thorough: bool) -> None:
        self._begin("data")
        self._change(data.without_unused)
        self._take(data.separated(self.best))
        self._take(replace(self.best, robust=False))
        self._take(replace(self.best, features=None))
        for index in range(len(self.best.buffers)):
            low = 0  # grains that are known to be too few
            while (high := -(-len(self.best.buffers[index]) // data.GRAIN)) - low > max(
                1, high // 16
            ):
                middle = (low + high) // 2 if low else max(1, high // 8)
                if not self._take(data.truncated(self.best, index, middle * data.GRAIN)):
                    low = middle
            size = len(self.best.buffers[index])
            if not any(map(self._take, data.blanked(self.best, index, 0, size))) and is_thorough:
                step = data.GRAIN * -(-size // (data.GRAIN * PARTS_OF_A_BUFFER))
                for start in range(0, size, step):
                    any(map(self._take, data.blanked(self.best, index, start, start + step)))

    def _shrink_shader(self) -> None:
        self._begin("constants and spirv-opt")
        freezings: list[Change] = [freezing.with_constants, freezing.with_push_constants]
        if math.prod(self.best.groups) == 1:
            freezings.append(partial(freezing.as_only_workgroup, group=0))
        # A large shader is slow to compile, so all of these are first tried at once.
        self._tidying = programs.TIDYINGS[0]
        if not self._change(
            partial(_one_after_another, [*freezings, partial(_tidied, passes=self._tidying)])
        ):
            for change in freezings:
                self._change(change)
            for self._tidying in programs.TIDYINGS:
                if self._change(partial(_tidied, passes=self._tidying)):
                    break
        start = None
        while not start or Size.of(self.best) != Size.of(start):
            self._edit_while_it_helps()
            self._begin("spirv-reduce")
            start = self.best
            programs.spirv_reduce(start.spirv, partial(self._is_interesting, start))
            self._change(partial(_tidied, passes=self._tidying), must_shrink=True)
        for name in list(declared(self.best.spirv)):
            if name.startswith(_SURELY_CHECKED):
                self._change(partial(freezing.without_declaration, name=name))
        self._change(partial(_tidied, passes=programs.TRIM))

    def _edit_while_it_helps(self) -> None:
        before = None
        while before != (before := instructions_in_functions(self.best.spirv)):
            for name, (_, is_wholesale) in EDITS.items():
                if not is_wholesale and instructions_in_functions(self.best.spirv) < before * 0.7:
                    break  # much has gone, so the cheap edits are tried again first
                self._begin(name)
                self._edit(name, is_wholesale)
            size = self._goal.subgroup_size
            for axis in range(3):
                halve = partial(freezing.with_half_the_invocations, axis=axis, subgroup_size=size)
                while self._change(halve):
                    pass

    def _edit(self, name: str, is_wholesale: bool) -> None:
        """Applies one kind of edit by delta debugging: at many places at once, then at fewer.

        It works from the end of the shader, so that a success does not renumber the places to come.
        """
        edit = _Edit(name, self._goal.subgroup_size, self._tidying)
        length = self._count(edit) if is_wholesale else 1
        while length:
            stop = self._count(edit)
            while stop > 0:
                start = max(0, stop - length)
                is_taken = self._change(partial(edit.apply, slice(start, stop)), must_shrink=True)
                stop = min(start, self._count(edit)) if is_taken else start
            length = min(-(-length // 2), self._count(edit)) if length > 1 else 0

    def _count(self, edit: "_Edit") -> int:
        count = self._worker.call(edit.count, self.best, self._deadline)
        return 0 if isinstance(count, Loss) else count

    def _is_interesting(self, start: Dispatch, spirv: bytes) -> bool:
        is_met = self._holds(candidate := replace(start, spirv=spirv))
        if is_met and Size.of(candidate).instructions <= Size.of(self.best).instructions:
            self.best = candidate
        return is_met

    def _change(self, change: Change, must_shrink: bool = False) -> bool:
        made = self._worker.call(partial(attempt, change), self.best, self._deadline)
        if isinstance(made, Loss) or not made:
            return False
        is_smaller = Size.of(made).instructions < Size.of(self.best).instructions
        return (is_smaller or not must_shrink) and self._take(made)

    def _take(self, candidate: Dispatch | None) -> bool:
        if candidate and (candidate == self.best or self._holds(candidate)):
            self.best = candidate
            return True
        return False

    def _holds(self, candidate: Dispatch) -> bool:
        key = hashlib.sha256(msgspec.msgpack.encode(candidate)).digest()
        if key not in self._answers:
            self.tried += 1
            started = time.monotonic()
            answer = self._worker.call(
                self._goal, candidate, self._deadline, self._interpreter_timeout
            )
            self._answers[key] = self._goal.is_met(answer)
            if self._answers[key]:
                self._interpreter_timeout = MIN_INTERPRETER_TIMEOUT + 3 * (
                    time.monotonic() - started
                )
            self._begin(self._step)
        return self._answers[key]

    def _begin(self, step: str) -> None:
        self._step, now = step, time.monotonic()
        if now - self._reported >= SECONDS_BETWEEN_REPORTS:
            self._reported = now
            self._report(
                f"{now - self._started:4.0f} s, {self.tried} tried: {Size.of(self.best)} ({step})"
            )


@dataclass(frozen=True)
class _Edit:
    name: str
    subgroup_size: int
    tidying: Sequence[str]

    def count(self, announce: Announce, dispatch: Dispatch) -> int:
        with contextlib.suppress(RefusalError):
            return len(list(EDITS[self.name][0](Variant(dispatch), self.subgroup_size)))
        return 0

    def apply(self, which: slice, dispatch: Dispatch) -> Dispatch | None:
        variant = Variant(dispatch)
        for chance in list(EDITS[self.name][0](variant, self.subgroup_size))[which]:
            chance()
        return _tidied(variant.finished(), self.tidying)


def _one_after_another(changes: Sequence[Change], dispatch: Dispatch) -> Dispatch:
    for change in changes:
        dispatch = change(dispatch) or dispatch
    return dispatch


def _tidied(dispatch: Dispatch, passes: Sequence[str]) -> Dispatch | None:
    spirv = programs.optimised(dispatch.spirv, passes)
    return replace(dispatch, spirv=spirv) if spirv else None


def attempt(change: Change, announce: Announce, dispatch: Dispatch) -> Dispatch | None:
    try:
        return change(dispatch)
    except (RefusalError, SourceError, SpirvError):
        return None
