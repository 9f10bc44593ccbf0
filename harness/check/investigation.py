"""What happens after a job disagrees: repeats, a run without poison, and the search for a cause."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from harness.base.components import Array
from harness.check.blame import blame, reproducing_suspect
from harness.check.evidence import describe
from harness.check.heat_map import heat_map
from harness.check.result import Result
from harness.model.jobs import Cause, Job, Observation, Plan
from harness.numerics.compare import Comparison, symptoms
from harness.numerics.mistakes.wording import whereabouts

REPEATS = 3  # of a job that disagreed, to tell a steady fault from a flaky one

Buffers = tuple[bytes, ...]


def investigate(
    result: Result,
    plan: Plan,
    buffers: Buffers,
    compared: Mapping[Job, Comparison],
    run: Callable[[Job, Buffers], bytes],
) -> Result:
    by_label = {job.label: found for job, found in compared.items()}
    failed = {job: found for job, found in compared.items() if not found.agrees}
    unpoisoned = (*(each.contents(0) for each in plan.inputs), buffers[-1])
    rerun = cache(lambda job: run(job, unpoisoned))
    disagreements, unsteady = [], []
    for job, found in failed.items():
        again = partial(rerun, job)
        if any(run(job, buffers) != found.buffer for _ in range(REPEATS)):
            unsteady.append(job.label)
            # An output that changes by itself says nothing about the padding.
            again = partial(bytes, found.buffer)
        disagreements.append(describe(plan, job, symptoms(plan.output, found, again), by_label))

    cause: Cause | str | None = reproducing_suspect(plan, [f.buffer for f in failed.values()])
    if plan.explain and not (cause or unsteady):
        distinct = {found.buffer: job for job, found in failed.items()}
        seen = {
            job: (Observation(buffers, output), Observation(unpoisoned, rerun(job)))
            for output, job in distinct.items()
        }
        cause = _joined({job: plan.explain(job, both) for job, both in seen.items()})
    wrong = np.logical_or.reduce([found.wrong for found in failed.values()])
    outside = np.unique(np.concatenate([found.outside for found in failed.values()]))
    where = _where(wrong, outside) if plan.explain else ""
    verdict, diagnosis = blame(list(compared), disagreements, unsteady, cause, plan.excuse, where)
    return replace(
        result,
        verdict=verdict,
        mismatches=int(wrong.sum()) + outside.size,
        diagnosis=diagnosis,
        disagreements=tuple(disagreements),
        heat_map=heat_map(plan, wrong, list(failed)[-1].tile, by_label),
    )


def _joined(causes: Mapping[Job, Cause | None]) -> Cause | None:
    """Jobs with different tiles can show one fault differently. Each needs its explanation."""
    found: Sequence[Cause] = [cause for cause in causes.values() if cause]
    if len(found) < len(causes):
        return None
    if len(set(found)) == 1:
        return found[0]
    texts = (f"{job.label}: {cause.text}" for job, cause in zip(causes, found, strict=True))
    return replace(found[-1], text="; ".join(texts))


def _where(wrong: Array, outside: Array) -> str:
    places = [f"in {whereabouts(wrong)}"] if wrong.any() else []
    return ", and ".join([*places, *["outside the matrix"] * bool(outside.size)])
