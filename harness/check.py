"""Takes one case through every stage, from legality to verdict."""

import hashlib
from functools import partial

import numpy as np
from msgspec.structs import replace

from harness.casefile.case import Case
from harness.compare import Comparison, compare, symptoms
from harness.device.dispatch import Dispatch
from harness.device.session import Executor, ValidationError
from harness.diagnosis import Diagnosis, blame, reproducing_suspect
from harness.evidence import describe, sight
from harness.heat_map import heat_map
from harness.plan.jobs import Job, Missing, Plan
from harness.result import Result
from harness.verdict import PathName, Verdict

REPEATS = 3  # of a job that disagreed, to tell a steady fault from a flaky one


def check(case: Case, seed: int, device: Executor, run_invalid: bool = False) -> Result:
    objection, blank = case.parameters.objection(), Result.of(case)
    if not objection:
        result = check_plan(blank, case.parameters.plan(case.rng(seed), device.info), device)
        if result.verdict not in (Verdict.DRIVER_FAULT, Verdict.FLAKY):
            return result
        if case.is_known_fault_of(device.info):
            result = replace(result, expect=case.expect or result.verdict)
        return _with_runtime_twin(result, case, seed, device)

    diagnosis = Diagnosis(objection.reason, fix=objection.fix)
    legal = objection.is_legal
    if (legal or run_invalid) and (probe := case.parameters.probe(device.info, legal)):
        # What the probe saw is evidence; the verdict was settled without it.
        seen = check_plan(blank, probe, device)
        return (
            seen
            if seen.validation
            else replace(seen, verdict=objection.verdict, diagnosis=diagnosis)
        )
    return Result.of(case, objection.verdict, diagnosis=diagnosis)


def _with_runtime_twin(result: Result, case: Case, seed: int, device: Executor) -> Result:
    """Says so if only the literals set the fault off."""
    twin = replace(case, parameters=replace(case.parameters, parameters="runtime"))
    if twin == case or check(twin, seed, device).verdict != Verdict.PASS:
        return result
    assert result.diagnosis
    summary = f"{result.diagnosis.summary} It passes when the same parameters come at run time."
    return replace(result, diagnosis=replace(result.diagnosis, summary=summary))


def check_plan(blank: Result, plan: Plan, device: Executor) -> Result:
    """Fills in a result that so far only says which case it is."""
    runnable, missing = _prepare(plan, device)
    if not runnable or any(entry.path == PathName.SOFTWARE for entry in missing):
        return replace(blank, verdict=Verdict.SKIP, missing=missing)
    try:
        compared = {
            job.label: compare(plan.output, device.run(dispatch, job.label))
            for job, dispatch in runnable.items()
        }
        result = replace(
            blank,
            verdict=Verdict.PASS,
            paths=tuple(dict.fromkeys([PathName.NUMPY, *(job.path for job in runnable)])),
            jobs=tuple(compared),
            missing=missing,
            elements=plan.output.elements,
            watched=tuple(sight(plan, plan.watch, compared)),
            inputs_hash=_hash(*next(iter(runnable.values())).buffers[:-1]),
            spirv_hashes={job.label: _hash(each.spirv) for job, each in runnable.items()},
            output_hashes={label: _hash(each.buffer) for label, each in compared.items()},
        )
        if not all(comparison.agrees for comparison in compared.values()):
            return _investigate(result, plan, device, runnable, compared)
    except ValidationError as error:
        summary = "The validation layer objects: the fault is in the case's shader or in coopcheck."
        return replace(
            blank, verdict=Verdict.INVALID, diagnosis=Diagnosis(summary), validation=error.args
        )
    is_whole = all(entry.path == PathName.PER_ELEMENT for entry in missing)  # that one is extra
    return result if is_whole else replace(result, verdict=Verdict.SOFTWARE_ONLY)


def dispatch_of(job: Job, buffers: tuple[bytes, ...], device: Executor) -> Dispatch:
    can_require = job.full_subgroups and device.info.can_require_subgroup_size
    return Dispatch(
        spirv=device.compile(job.shader),
        buffers=buffers,
        push=job.push,
        groups=job.groups,
        constants=job.constants,
        addresses=job.addresses,
        subgroup_size=device.info.subgroup_size if can_require else 0,
    )


def _prepare(plan: Plan, device: Executor) -> tuple[dict[Job, Dispatch], tuple[Missing, ...]]:
    buffers = plan.buffers()
    runnable, missing = {}, []
    for job in plan.jobs:
        if isinstance(job, Missing):
            missing.append(job)
            continue
        dispatch = dispatch_of(job, buffers, device)
        if obstacle := dispatch.obstacle(device.info):
            missing.append(Missing(job.path, obstacle))
        else:
            runnable[job] = dispatch
    return runnable, tuple(dict.fromkeys(missing))


def _investigate(
    result: Result,
    plan: Plan,
    device: Executor,
    runnable: dict[Job, Dispatch],
    compared: dict[str, Comparison],
) -> Result:
    unpoisoned = plan.buffers(padding=0)
    disagreements, unsteady = [], []
    for job, dispatch in runnable.items():
        found = compared[job.label]
        if found.agrees:
            continue
        if any(device.run(dispatch, job.label) != found.buffer for _ in range(REPEATS)):
            unsteady.append(job.label)
            # An output that changes by itself says nothing about the padding.
            rerun = partial(bytes, found.buffer)
        else:
            rerun = partial(device.run, replace(dispatch, buffers=unpoisoned), job.label)
        disagreements.append(describe(plan, job, symptoms(plan.output, found, rerun), compared))

    cause = reproducing_suspect(plan, [compared[found.job].buffer for found in disagreements])
    verdict, diagnosis = blame(list(runnable), disagreements, unsteady, cause)
    failed = next(job for job in reversed(runnable) if not compared[job.label].agrees)
    wrong = np.logical_or.reduce([comparison.wrong for comparison in compared.values()])
    outside = np.unique(np.concatenate([comparison.outside for comparison in compared.values()]))
    return replace(
        result,
        verdict=verdict,
        mismatches=int(wrong.sum()) + outside.size,
        diagnosis=diagnosis,
        disagreements=tuple(disagreements),
        heat_map=heat_map(plan, wrong, failed.tile, compared),
    )


def _hash(*contents: bytes) -> str:
    digest = hashlib.sha256()
    for part in contents:
        digest.update(part)
    return digest.hexdigest()[:16]
