"""What ran and what was compared, and the verdict if nothing is wrong."""

from math import prod

import numpy as np
from msgspec.structs import replace

from coopcheck.checking.executions import Execution, PlanRun
from coopcheck.checking.scoring import Score
from coopcheck.explain.disagreements import sight
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.result import Coverage, Result, short_hash
from coopcheck.model.verdict import PathName, Verdict

NOT_COMPARED = (
    "The interpreter found nothing. With no reference and no device, nothing was compared."
)


def tally(result: Result, plan_run: PlanRun, scored: Score) -> Result:
    plan, executions = plan_run.plan, plan_run.executions
    # These two are extra. A refusal of the interpreter is a warning.
    extra = (PathName.PER_ELEMENT, PathName.INTERPRETER)
    is_whole = all(each.path in extra for each in result.missing)
    numpy = [PathName.NUMPY] * any(output.source for output in plan.outputs)
    hashes: dict[tuple[bytes, ...], str] = {}
    for execution in executions:
        if (buffers := tuple(map(execution.bytes_of, plan.outputs))) not in hashes:
            hashes[buffers] = short_hash(*buffers)
    elements = _elements(plan_run)
    return replace(
        result,
        verdict=Verdict.PASS if is_whole else Verdict.SOFTWARE_ONLY,
        paths=tuple(dict.fromkeys([*numpy, *(execution.job.path for execution in executions)])),
        jobs=tuple(execution.label for execution in executions),
        elements=elements,
        diagnosis=None if elements or is_whole else Diagnosis(NOT_COMPARED),
        watched=tuple(sight(plan, plan.watch, scored.sheets[0].by_label)),
        workgroups=_coverage(executions),
        inputs_hash=short_hash(*plan_run.buffers[: len(plan.inputs)]),
        spirv_hashes={t.label: short_hash(t.dispatch.spirv) for t in executions},
        output_hashes={t.label: hashes[tuple(map(t.bytes_of, plan.outputs))] for t in executions},
    )


def _elements(plan_run: PlanRun) -> int:
    """Those that were compared with something."""
    count, executions = 0, plan_run.executions
    for output in plan_run.plan.outputs:
        if output.source and any(execution.outcome.sampled is None for execution in executions):
            count += output.elements
            continue
        for execution in (t for t in executions if t.is_interpreted):
            if output.source or plan_run.device_runs_of(execution):
                stores = execution.outcome.written.get(execution.index_of(output), ())
                count += sum(int(np.isfinite(written.bounds).sum()) for written in stores)
                break
    return count


def _coverage(executions: list[Execution]) -> Coverage | None:
    interpreted = [execution for execution in executions if execution.is_interpreted]
    if not interpreted:
        return None
    total = sum(prod(execution.dispatch.groups) for execution in interpreted)
    ran = sum(
        execution.outcome.sampled or prod(execution.dispatch.groups) for execution in interpreted
    )
    stores = (
        w for execution in interpreted for each in execution.outcome.written.values() for w in each
    )
    return Coverage(ran, total, sum(int(np.isinf(written.bounds).sum()) for written in stores))
