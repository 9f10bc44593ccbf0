"""Which workgroups of a large dispatch run. The budget counts work, so the choice repeats."""

import random
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod

import numpy as np

from coopcheck.base.components import Array
from coopcheck.engines.interpreter.run import DispatchRun

BUDGET = 800_000_000  # units of work, each of which takes a fraction of a nanosecond
SEEKING_BUDGETS = 3


def run_sample(run: DispatchRun, seed: int) -> None:
    """The first and the last workgroup run whatever they cost."""
    if not run.total:
        return
    run.execute(0)
    first = run.scheduler.work
    if run.total > 1:
        run.execute(1)
    is_small = (run.scheduler.work - first) * run.total <= BUDGET
    for group in range(run.total) if is_small else _spread(run, seed):
        run.execute(group)
        if run.is_abandoned or run.scheduler.work > BUDGET * (1 + is_small):
            break
    run.execute(run.total - 1)


def _spread(run: DispatchRun, seed: int) -> Iterator[int]:
    """The corners, the first one's neighbours, with which it would race, and then any."""
    sizes, steps = run.dispatch.groups, _steps(run)
    for corner in product(*((size - 1, 0) for size in sizes)):
        yield sum(at * step for at, step in zip(corner, steps, strict=True))
    yield from (step for step, size in zip(steps, sizes, strict=True) if size > 1)
    generator = random.Random(seed)
    while 2 * len(run.done) < run.total:
        yield generator.randrange(run.total)
    yield from generator.sample(range(run.total), run.total)


def _steps(run: DispatchRun) -> list[int]:
    return [prod(run.dispatch.groups[:axis]) for axis in range(3)]


def seek(run: DispatchRun, wanted: Mapping[int, Array], seed: int) -> None:
    """Runs more workgroups, until those that store at these offsets are among them."""
    limit = run.scheduler.work + SEEKING_BUDGETS * BUDGET
    others = _spread(run, seed)
    for buffer in wanted.keys() & run.stored_to:
        missing = np.asarray(wanted[buffer], np.int64)
        guesses = _Guesses(run, buffer)
        while len(run.done) < run.total and run.scheduler.work < limit and not run.is_abandoned:
            missing = missing[
                ~np.frombuffer(run.scheduler.were_stored(buffer, missing.tobytes()), bool)
            ]
            if not missing.size:
                break
            guess = guesses.next(int(missing[0]))
            if guess is None:  # perhaps nothing stores there, so the others get their turn
                missing = np.roll(missing, -max(1, missing.size // 7))
            run.execute(next(g for g in others if g not in run.done) if guess is None else guess)


def _places(run: DispatchRun, buffer: int, by_last_group: bool = False) -> tuple[Array, Array]:
    """The offsets of what was stored, ascending, and the workgroups that stored there."""
    stores = run.written(buffer, by_last_group)
    offsets = np.concatenate([np.arange(0), *(each.offsets for each in stores)])
    groups = np.concatenate([np.arange(0), *(each.groups for each in stores)])
    order = np.argsort(offsets)
    return offsets[order], groups[order]


class _Guesses:
    """Takes each workgroup to store the same pattern, moved by a step for each axis."""

    def __init__(self, run: DispatchRun, buffer: int) -> None:
        self._run, self._buffer = run, buffer
        offsets, groups = _places(run, buffer)
        self._pattern = offsets[groups == 0]
        groups, firsts = np.unique(groups, return_index=True)
        self._starts = dict(zip(groups.tolist(), offsets[firsts].tolist(), strict=True))
        self._last: int | None = None

    def next(self, offset: int) -> int | None:
        if self._last is not None and (own := _places(self._run, self._buffer, True)[0]).size:
            self._starts[self._last] = int(own[0])
        unrun = (g for g in self._candidates(offset) if g not in self._run.done)
        self._last = next(unrun, None)
        return self._last

    def _candidates(self, offset: int) -> Iterator[int]:
        run, starts = self._run, self._starts
        axes = [(s, n) for s, n in zip(_steps(run), run.dispatch.groups, strict=True) if n > 1]
        yield from (step for step, _ in axes)
        if self._pattern.size and all(step in starts for step, _ in axes):
            rest, groups = offset - self._pattern, np.zeros_like(self._pattern)
            for step, size in sorted(axes, key=lambda axis: -starts[axis[0]]):
                if (distance := starts[step] - starts[0]) > 0:
                    at = np.clip(rest // distance, 0, size - 1)
                    rest, groups = rest - at * distance, groups + at * step
            yield from groups[(rest >= 0) & (rest < 8)][:4].tolist()
        # Otherwise by halving, in case later workgroups store further on.
        before = max((g for g, start in starts.items() if start <= offset), default=0)
        after = min((g for g in starts if g > before), default=run.total)
        yield (before + after) // 2
