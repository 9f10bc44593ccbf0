"""Takes one case through every stage, from legality to verdict."""

import zlib
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from harness.base.verdict import CLEAN, PathName, Verdict
from harness.check.blame import Diagnosis, amended
from harness.check.evidence import sight
from harness.check.investigation import REPEATS as REPEATS
from harness.check.investigation import investigate
from harness.check.result import Result, short_hash
from harness.engines.vulkan.session import Executor, ValidationError
from harness.model.case import Case
from harness.model.dispatch import Dispatch
from harness.model.jobs import Job, Missing, Plan
from harness.numerics.compare import Comparison, compare

UNUSED_BINDING = bytes(256)
# A key, its plainest value, what it means if the case passes with that, and the verdict then.
TWINS = (
    ("parameters", "runtime", "It passes when the same parameters come at run time.", None),
    ("robust", False, "It passes without robust buffer access.", None),
    (
        "optimised",
        False,
        "It passes unoptimised, so the optimiser may be at fault: run it on a second device.",
        Verdict.SHADER_FAULT,
    ),
)


def check(case: Case, seed: int, device: Executor, run_invalid: bool = False) -> Result:
    objection, blank = case.parameters.objection(), Result.of(case)
    if not objection:
        result = check_plan(blank, case.parameters.plan(case.rng(seed), device.info), device)
        if result.verdict not in (Verdict.DRIVER_FAULT, Verdict.FLAKY):
            return result
        result = _with_plainer_twins(result, case, seed, device)
        if case.is_known_fault_of(device.info):
            result = replace(result, expect=case.expect or result.verdict)
        return result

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


def _with_plainer_twins(result: Result, case: Case, seed: int, device: Executor) -> Result:
    """Says so if only the way in which the shader was compiled sets the fault off."""
    for key, plain, sentence, verdict in TWINS:
        if getattr(case.parameters, key, plain) == plain:
            continue
        twin = replace(case, parameters=replace(case.parameters, **{key: plain}))
        plan = twin.parameters.plan(twin.rng(seed), device.info)
        if check_plan(Result.of(twin), plan, device).verdict == Verdict.PASS:
            assert result.diagnosis
            result = replace(result, diagnosis=amended(result.diagnosis, sentence))
            if verdict and result.verdict == Verdict.DRIVER_FAULT:
                result = replace(result, verdict=verdict)
    return result


def check_plan(blank: Result, plan: Plan, device: Executor) -> Result:
    """Fills in a result that so far only says which case it is."""
    return follow_plan(blank, plan, device)[0]


def follow_plan(blank: Result, plan: Plan, device: Executor) -> tuple[Result, Plan]:
    """Also gives the plan, of those before and after this one, at which it stopped."""
    for earlier in plan.before:
        if (ended := follow_plan(blank, earlier, device))[0].verdict not in CLEAN:
            return ended
    try:
        result, outputs = _check_alone(blank, plan, device)
    except ValidationError as error:
        return refused_by_validation(blank, error), plan
    for later in plan.then(outputs) if plan.then and outputs else ():
        further, last = follow_plan(blank, later, device)
        if further.verdict not in CLEAN:
            return further, last
        result = replace(
            result,
            verdict=further.verdict if result.verdict == Verdict.PASS else result.verdict,
            missing=tuple(dict.fromkeys(result.missing + further.missing)),
            elements=result.elements + further.elements,
        )
    return result, plan


def refused_by_validation(blank: Result, error: ValidationError) -> Result:
    summary = "The validation layer objects: the fault is in the case's shader or in coopcheck."
    return replace(
        blank, verdict=Verdict.INVALID, diagnosis=Diagnosis(summary), validation=error.args
    )


def _check_alone(blank: Result, plan: Plan, device: Executor) -> tuple[Result, dict[str, bytes]]:
    buffers = plan.buffers()
    runnable, missing = _prepare(plan.jobs, buffers, device)
    if not runnable or any(entry.path == PathName.SOFTWARE for entry in missing):
        return replace(blank, verdict=Verdict.SKIP, missing=missing), {}

    outputs = {job: device.run(runnable[job], job.label) for job in _in_turn(runnable, blank.id)}
    compared: dict[Job, Comparison] = {}
    hashes: dict[Job, str] = {}
    for job in runnable:
        output = outputs.pop(job)
        # Jobs mostly return the same bytes, and those need looking at only once.
        alike = next((other for other in compared if compared[other].buffer == output), None)
        compared[job] = compared[alike] if alike else compare(plan.output, output)
        hashes[job] = hashes[alike] if alike else short_hash(output)
    by_label = {job.label: found for job, found in compared.items()}
    is_whole = all(entry.path == PathName.PER_ELEMENT for entry in missing)  # that one is extra
    result = replace(
        blank,
        verdict=Verdict.PASS if is_whole else Verdict.SOFTWARE_ONLY,
        paths=tuple(dict.fromkeys([PathName.NUMPY, *(job.path for job in runnable)])),
        jobs=tuple(by_label),
        missing=missing,
        elements=plan.output.elements,
        watched=tuple(sight(plan, plan.watch, by_label)),
        inputs_hash=short_hash(*buffers[:-1]),
        spirv_hashes={job.label: short_hash(each.spirv) for job, each in runnable.items()},
        output_hashes={job.label: digest for job, digest in hashes.items()},
    )
    if all(comparison.agrees for comparison in compared.values()):
        return result, {label: found.buffer for label, found in by_label.items()}

    def run(job: Job, buffers: tuple[bytes, ...]) -> bytes:
        return device.run(dispatch_of(job, buffers, device), job.label)

    return investigate(result, plan, buffers, compared, run), {}


def _in_turn(jobs: Iterable[Job], case_id: str) -> list[Job]:
    """Cases that share pipelines start at different ones, so that workers compile side by side."""
    control, *others = jobs
    first = zlib.crc32(case_id.encode(errors="replace")) % max(1, len(others))
    return [control, *others[first:], *others[:first]]


def dispatch_of(job: Job, buffers: tuple[bytes, ...], device: Executor) -> Dispatch:
    info = device.info
    size = job.subgroup_size or info.subgroup_size * job.full_subgroups
    order = job.bindings or range(len(buffers))
    return Dispatch(
        spirv=device.compile(job.shader),
        buffers=tuple(buffers[i] if i >= 0 else UNUSED_BINDING for i in order),
        push=job.push,
        groups=job.groups,
        constants=job.constants,
        addresses=job.addresses,
        subgroup_size=size if info.can_require_subgroup_size or size != info.subgroup_size else 0,
        outputs=(order.index(len(buffers) - 1),) if job.bindings else (),
        constant_ids=job.constant_ids,
        robust=job.robust,
    )


def _prepare(
    jobs: Sequence[Job | Missing], buffers: tuple[bytes, ...], device: Executor
) -> tuple[dict[Job, Dispatch], tuple[Missing, ...]]:
    runnable, missing = {}, []
    for job in jobs:
        if isinstance(job, Missing):
            missing.append(job)
            continue
        dispatch = dispatch_of(job, buffers, device)
        if obstacle := dispatch.obstacle(device.info):
            missing.append(Missing(job.path, obstacle))
        else:
            runnable[job] = dispatch
    return runnable, tuple(dict.fromkeys(missing))
