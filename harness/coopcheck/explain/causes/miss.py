"""One wrong output of a whole shader, beside what its reference is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.checking import interpretation
from coopcheck.checking.bounds import Stored, stored_in
from coopcheck.checking.executions import Execution, PlanRun
from coopcheck.explain.naming import indexed
from coopcheck.model.buffers import Output
from coopcheck.model.meaning import Meaning, NamedTensor
from coopcheck.numerics.formula import compute
from coopcheck.numerics.structure import Structure, guess_formula


@dataclass(frozen=True)
class Miss:
    """Masks and values are flat, in the order of the output's elements."""

    plan_run: PlanRun
    meaning: Meaning
    execution: Execution  # of the interpreter
    output: Output
    wrong: Array

    @cached_property
    def tensor(self) -> NamedTensor:
        return next(each for each in self.meaning.tensors if each.name == self.output.name)

    @cached_property
    def inputs(self) -> dict[str, NamedTensor]:
        unwritten = {each.name for each in self.plan_run.plan.outputs if not each.initial}
        return {each.name: each for each in self.meaning.tensors if each.name not in unwritten}

    @cached_property
    def arrays(self) -> dict[str, Array]:
        return {name: each.values(self.plan_run.buffers) for name, each in self.inputs.items()}

    @cached_property
    def formula(self) -> str | None:
        return self.tensor.formula or guess_formula(self.output.expected, self.arrays)

    @cached_property
    def structure(self) -> Structure | None:
        return Structure(self.formula, self.arrays, self.meaning.sizes) if self.formula else None

    @cached_property
    def stored(self) -> Stored:
        return stored_in(self.output, self.execution.outcome, self.execution.index_of(self.output))

    @cached_property
    def element(self) -> int | None:
        """The first wrong one of those that the interpreter stored."""
        candidates = np.flatnonzero(self.wrong & self.stored.is_written.ravel())
        return int(candidates[0]) if candidates.size else None

    @cached_property
    def due(self) -> Array:
        return self.reference({})

    def reference(self, changed: dict[str, Array]) -> Array:
        assert self.formula
        values = compute(self.formula, self.arrays | changed, self.meaning.sizes)
        is_whole = values.size == self.wrong.size
        return (values if is_whole else np.broadcast_to(values, self.tensor.shape)).ravel()

    def rerun(self, buffers: Sequence[bytes], **settings: object) -> Execution:
        """Without rounding, so that no change is too small to show."""
        dispatch = replace(self.execution.dispatch, buffers=tuple(buffers))
        return interpretation.again(self.execution, dispatch, unrounded=True, **settings)

    def named(self, element: int) -> str:
        return indexed(self.tensor, element)
