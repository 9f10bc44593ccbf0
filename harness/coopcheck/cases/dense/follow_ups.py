"""Further checks of a `gemm` case that need the real output of its first product."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from coopcheck.cases.dense.problem import Problem
from coopcheck.model.jobs import Job, Missing, Plan
from coopcheck.numerics.operand import Laid, Operand

Operands = tuple[Operand, Operand, Operand]
JobsFor = Callable[[Operands], Sequence[Job | Missing]]

PACKED_DIFFERS = (
    "The values are within the bound, but their bits change when the same operands are packed. "
    "The numpy column shows the result with the case's own pitches."
)


def chained(problem: Problem, later: Sequence[tuple[Laid, Laid]], jobs: JobsFor) -> Plan:
    """Plans a chain of products, in which each takes the output of the one before as its A.

    `later` has B and C of each further product.
    """
    plan = problem.plan(jobs(problem.operands))

    def following(outputs: Mapping[str, bytes]) -> Iterator[Plan]:
        a = replace(problem.c.operand, name="A")
        buffer = list(outputs.values())[-1]
        fed = Problem(Laid(a, a.read(buffer)), *later[0], problem.arithmetic)
        yield chained(fed, later[1:], jobs)

    return replace(plan, then=following) if later else plan


def with_packed_comparison(plan: Plan, packed: Problem, jobs: JobsFor) -> Plan:
    """Adds a check that each job gives the same bits when the same values are packed."""

    def packed_plans(outputs: Mapping[str, bytes]) -> Iterator[Plan]:
        for job in jobs(packed.operands):
            if isinstance(job, Job) and job.label in outputs:
                pitched = plan.output.read(outputs[job.label]).astype(np.float64)
                output, inputs = packed.output(pitched, None), [packed.a, packed.b]
                yield Plan(inputs, output, [job], plan.origin, excuse=PACKED_DIFFERS)

    return replace(plan, then=packed_plans)
