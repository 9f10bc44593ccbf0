"""One product with its data: the buffers that go in, and the output that must come back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coopcheck.base.components import Array
from coopcheck.model.buffers import Output
from coopcheck.model.jobs import Cause, Job, Missing, Observation, Origin, Plan
from coopcheck.numerics.arithmetic import Arithmetic
from coopcheck.numerics.mistakes.product import explain_product
from coopcheck.numerics.mistakes.wrong_output import Reading
from coopcheck.numerics.operand import Laid, Operand


@dataclass(frozen=True)
class Problem:
    a: Laid
    b: Laid
    c: Laid  # its values count only where beta is not 0
    arithmetic: Arithmetic

    @property
    def operands(self) -> tuple[Operand, Operand, Operand]:
        return self.a.operand, self.b.operand, self.c.operand

    @cached_property
    def is_exact(self) -> bool:
        return self.arithmetic.is_exact(*self._values)

    @property
    def _values(self) -> tuple[Array, Array, Array]:
        return self.a.values, self.b.values, self.c.values

    def plan(self, jobs: Sequence[Job | Missing]) -> Plan:
        arithmetic, c = self.arithmetic, self.c.operand
        bound = None if self.is_exact else c.stack(arithmetic.bound(*self._values))
        excuse = None
        if not self.is_exact and arithmetic.may_overflow(*self._values):
            excuse = f"Sums of this data can exceed the largest {arithmetic.accumulator.name}."
        output = self.output(c.stack(arithmetic.result(*self._values)), bound)
        output = replace(output, slack=arithmetic.slack if self.is_exact else None)
        return Plan(
            [self.a, self.b], output, jobs, self._origin, explain=self._explain, excuse=excuse
        )

    def output(self, expected: Array, bound: Array | None) -> Output:
        c = self.c.operand
        spell = _spell_complex if c.parts == 2 else None
        output = Output(c.component, c.as_matrix(), expected, bound, spell=spell)
        if not self.arithmetic.beta:
            return output
        initial = bytearray(output.contents())
        c.write(initial, self.c.values)
        return replace(output, initial=bytes(initial))

    def stored_as(self, a: Operand, b: Operand, c: Operand) -> "Problem":
        laid = (Laid(*pair) for pair in zip((a, b, c), self._values, strict=True))
        return Problem(next(laid), next(laid), next(laid), self.arithmetic)

    def _explain(self, job: Job, observations: Sequence[Observation]) -> Cause | None:
        right = Reading(*self.operands, self.arithmetic)
        return explain_product(right, self.is_exact, job, observations)

    def _origin(self, stacked_row: int, column: int) -> Origin:
        c = self.c.operand
        batch, row = divmod(stacked_row, c.rows)
        position = c.positions((np.array([batch]), np.array([row]), np.array([column])))
        origin: Origin = {"index": int(position.flat[0]) - c.offset}
        return {"batch": batch, "its row": row, **origin} if c.batches > 1 else origin


def _spell_complex(parts: Array) -> str:
    return f"{float(parts[0]):.9g}{float(parts[1]):+.9g}i"
