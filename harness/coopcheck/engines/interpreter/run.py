"""A native machine with the memory of one dispatch, on which workgroups run one after another."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod

import numpy as np

from coopcheck import _interpreter
from coopcheck.base.components import Array
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.edits import Edit
from coopcheck.engines.interpreter.lowering.emitter import is_float
from coopcheck.engines.interpreter.memories import Memories
from coopcheck.engines.interpreter.program import lowered
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.outcome import Written

STORED = np.dtype("<i8, <u8, <f8, <i8, <u4, <u2, u1, ?")
STORED.names = "offset", "bits", "bound", "group", "site", "lane", "type", "is_atomic"


class DispatchRun:
    def __init__(
        self,
        dispatch: Dispatch,
        subgroup_size: int,
        is_unrounded: bool = False,
        layout: int = 0,
        edits: Mapping[int, Edit] | None = None,
    ) -> None:
        self.dispatch, self.subgroup_size = dispatch, subgroup_size
        self.program = lowered(dispatch, subgroup_size, edits)
        self.total = prod(dispatch.groups)
        self.done: dict[int, None] = {}  # the workgroups, in their order
        self.is_abandoned = False
        self._native, self._layout = self.program.native(is_unrounded), layout
        self._frayed: set[int] = set()
        self._start()
        self.regions, self.bindings = self.memories.regions, self.memories.bindings
        self.stored_to = self.memories.stored_to

    def _start(self) -> None:
        dispatch, size = self.dispatch, self.subgroup_size
        is_robust = "cooperativeMatrixRobustBufferAccess" in (dispatch.features or ())
        with self._refusals():
            shape = self.program.lanes, size, self._layout, is_robust
            self.machine = _interpreter.Machine(self._native, *shape)
        self.memories = Memories(self.machine, self.program, dispatch, size, self._frayed)

    def group_id(self, number: int) -> tuple[int, int, int]:
        (width, height, _), (x, y, z) = self.dispatch.groups, self.dispatch.base_group
        return x + number % width, y + number // width % height, z + number // (width * height)

    def execute(self, group: int) -> None:
        if group in self.done or self.is_abandoned:
            return
        self.done[group] = None
        self.execute_once(group)
        # Plain robust access lets a load just past the end spoil those just before it, too.
        while self.dispatch.robustness == 1 and (overrun := self._overrun() - self._frayed):
            self._frayed |= overrun
            self._start()
            for each in self.done:
                self.execute_once(each)

    def execute_once(self, group: int) -> None:
        with self._refusals():
            self.is_abandoned = not self.machine.run_group(group, self.group_id(group))

    def _overrun(self) -> set[int]:
        return set(filter(self.machine.is_overrun, self.bindings))

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except _interpreter.Refusal as error:
            source = self.dispatch.source
            raise RefusalError(f"{source}: the interpreter gave up: {error}") from error

    def stored(self, buffer: int, by_last_group: bool = False) -> Array:
        return np.frombuffer(self.machine.stored(buffer, by_last_group), STORED)

    def written(self, buffer: int) -> list[Written]:
        stored, made = self.stored(buffer), []
        for type in np.flatnonzero(np.bincount(stored["type"])):
            own = stored[stored["type"] == type]
            bounds = own["bound"].copy()
            bounds[own["is_atomic"] & (len(self.done) < self.total)] = np.inf
            if self.machine.is_unsettled(buffer):
                bounds[:] = np.inf
            values = own["bits"].copy().view(np.float64 if is_float(int(type)) else np.uint64)
            places = (own[name].astype(np.int64) for name in ("group", "lane", "site"))
            name = _interpreter.TYPES[type]
            made.append(Written(name, own["offset"].copy(), values, bounds, *places))
        return made
