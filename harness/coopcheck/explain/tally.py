"""The part of a result that says what ran and what was compared."""

from math import prod

from msgspec.structs import replace

from coopcheck.checking.collect import Collected
from coopcheck.checking.executions import Execution, PlanRun
from coopcheck.explain.disagreements import sight
from coopcheck.model.evidence import Evidence
from coopcheck.model.result import Coverage, Result, short_hash
from coopcheck.model.verdict import PathName


def with_tally(result: Result, collected: Collected) -> Result:
    run, plan = collected.run, collected.run.plan
    paths = [each.job.path for each in run.executions]
    if any(output.source == PathName.NUMPY for output in plan.outputs):
        paths.insert(0, PathName.NUMPY)
    # Most executions return the same bytes, which are then hashed only once.
    hashes: dict[tuple[bytes, ...], str] = {}
    output_hashes = {}
    for execution in run.executions:
        buffers = tuple(map(execution.bytes_of, plan.outputs))
        if buffers not in hashes:
            hashes[buffers] = short_hash(*buffers)
        output_hashes[execution.label] = hashes[buffers]
    return replace(
        result,
        paths=tuple(dict.fromkeys(paths)),
        jobs=tuple(each.label for each in run.executions),
        elements=collected.evidence.judged,
        watched=tuple(sight(plan, plan.watch, collected.score.comparisons[0].by_label)),
        workgroups=_coverage(run.interpreted, collected.evidence) if run.interpreted else None,
        inputs_hash=_inputs_hash(run),
        spirv_hashes={each.label: short_hash(each.dispatch.spirv) for each in run.executions},
        output_hashes=output_hashes,
    )


def _inputs_hash(run: PlanRun) -> str:
    """A capture has hashed its inputs already, and they may be gigabytes of weights."""
    if run.plan.recording and run.plan.recording.digest:
        return run.plan.recording.digest[:16]
    return short_hash(*run.buffers[: len(run.plan.inputs)])


def _coverage(interpreted: list[Execution], evidence: Evidence) -> Coverage:
    total = sum(prod(each.dispatch.groups) for each in interpreted)
    ran = sum(each.outcome.sampled or prod(each.dispatch.groups) for each in interpreted)
    return Coverage(ran, total, evidence.stored - evidence.judged)
