"""Takes one case through every stage, from legality to verdict."""

from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as changed

from msgspec.structs import replace

from coopcheck.base.errors import BadInputError, ParameterError, SourceError
from coopcheck.checking.blame import amended, blame_errors
from coopcheck.checking.execute import conduct
from coopcheck.checking.executions import CheckContext, Execution, PlanRun
from coopcheck.checking.investigation import inquire
from coopcheck.checking.scoring import score
from coopcheck.checking.tally import tally
from coopcheck.engines.engine import RefusalError, ValidationError
from coopcheck.engines.stand_ins import stand_in
from coopcheck.explain.causes import setters
from coopcheck.model.case import Case
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.finding import Finding
from coopcheck.model.jobs import Executor, Job, Missing, Plan
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result
from coopcheck.model.verdict import CLEAN, PathName, Verdict
from coopcheck.numerics.compare import compare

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
OPTIMISER_CLEARED = "It passes unoptimised, but the interpreter finds the optimised SPIR-V right."


@dataclass(frozen=True)
class CheckedPlan:
    result: Result
    plan: Plan | None = None  # of those before and after the case's own, where it stopped
    executions: tuple[Execution, ...] = ()

    def outputs(self) -> dict[str, bytes]:
        """Whole buffers by name: the device's, or else the interpreter's."""
        if not (self.plan and self.executions):
            return {}
        best = min(self.executions[::-1], key=lambda execution: execution.is_interpreted)
        return {output.name: best.bytes_of(output) for output in self.plan.outputs}


def check(
    case: Case,
    seed: int,
    device: Executor,
    run_invalid: bool = False,
    check_options: CheckOptions | None = None,
) -> Result:
    return examine(case, seed, device, run_invalid, check_options).result


def examine(
    case: Case,
    seed: int,
    device: Executor,
    run_invalid: bool = False,
    check_options: CheckOptions | None = None,
) -> CheckedPlan:
    objection, blank = case.parameters.objection(), Result.of(case)
    check_options = check_options or CheckOptions()
    ignore = (*check_options.ignore, *case.parameters.ignore, *case.parameters.deliberate)
    context = CheckContext(
        device, replace(check_options, ignore=ignore), seed, is_built_in=case.is_built_in
    )
    if not objection:
        found = _examine_legal(case, context)
        if found.result.verdict not in (Verdict.DRIVER_FAULT, Verdict.FLAKY):
            return found
        result = _with_plainer_twins(found, case, context)
        if case.is_known_fault_of(device.info):
            result = replace(result, expect=case.expect or result.verdict)
        return changed(found, result=result)

    diagnosis = Diagnosis(objection.reason, fix=objection.fix)
    legal = objection.is_legal
    if (legal or run_invalid) and (probe := case.parameters.probe(device.info, legal)):
        # What the probe saw is evidence; the verdict was settled without it.
        seen = examine_plan(blank, probe, context)
        if seen.result.validation:
            return seen
        return changed(
            seen, result=replace(seen.result, verdict=objection.verdict, diagnosis=diagnosis)
        )
    return CheckedPlan(Result.of(case, objection.verdict, diagnosis=diagnosis))


def _examine_legal(case: Case, context: CheckContext) -> CheckedPlan:
    try:
        plan = case.parameters.prepare(case.rng(context.seed), context.device)
    except ParameterError as error:
        raise BadInputError(f"{case.source or case.id}: {error.key}: {error.cause}") from error
    except RefusalError as error:
        return CheckedPlan(skipped(Result.of(case), str(error)))
    jobs = [job for job in plan.jobs if isinstance(job, Job)]
    if case.parameters.shader and not any(job.shader.authored for job in jobs):
        plan = changed(plan, jobs=[*plan.jobs, *_for_the_interpreter(case, context.seed)])
    return examine_plan(Result.of(case), plan, context)


def _for_the_interpreter(case: Case, seed: int) -> list[Job]:
    """The user's shader is checked even where this device could not run it."""
    info = stand_in()
    jobs = case.parameters.plan(case.rng(seed), info).jobs
    own = [job for job in jobs if isinstance(job, Job) and job.shader.authored]
    size = info.subgroup_size
    return [
        replace(j, path=PathName.INTERPRETER, subgroup_size=j.subgroup_size or size) for j in own
    ]


def _with_plainer_twins(found: CheckedPlan, case: Case, context: CheckContext) -> Result:
    """Says so if only the way in which the shader was compiled sets the fault off."""
    result = found.result
    context = changed(context, check_options=replace(context.check_options, localise=False))
    for key, plain, sentence, verdict in TWINS:
        if getattr(case.parameters, key, plain) == plain:
            continue
        twin = replace(case, parameters=replace(case.parameters, **{key: plain}))
        if _examine_legal(twin, context).result.verdict != Verdict.PASS:
            continue
        if verdict and result.verdict == Verdict.DRIVER_FAULT:
            if PathName.INTERPRETER not in found.result.paths:
                with suppress(SourceError):  # the optimiser's output is not even valid
                    found = _examine_legal(case, changed(context, interprets_ours=True))
            if _clears_the_optimiser(found):
                sentence = OPTIMISER_CLEARED
            else:
                result = replace(result, verdict=verdict)
        assert result.diagnosis
        result = replace(result, diagnosis=amended(result.diagnosis, sentence))
    return result


def _clears_the_optimiser(found: CheckedPlan) -> bool:
    """A device that departs from wrong SPIR-V proves nothing about right SPIR-V."""
    outputs = found.plan.outputs if found.plan else ()
    agreements = [
        compare(output, execution.bytes_of(output)).agrees
        for execution in found.executions
        if execution.is_interpreted
        for output in outputs
    ]
    return found.result.verdict == Verdict.DRIVER_FAULT and bool(agreements) and all(agreements)


def check_plan(blank: Result, plan: Plan, device: Executor) -> Result:
    """Fills in a result that so far only says which case it is."""
    return follow_plan(blank, plan, device)[0]


def follow_plan(blank: Result, plan: Plan, device: Executor) -> tuple[Result, Plan]:
    """Also gives the plan, of those before and after this one, at which it stopped."""
    found = examine_plan(blank, plan, CheckContext(device))
    return found.result, found.plan or plan


def examine_plan(blank: Result, plan: Plan, context: CheckContext) -> CheckedPlan:
    for earlier in plan.before:
        if (ended := examine_plan(blank, earlier, context)).result.verdict not in CLEAN:
            return ended
    try:
        plan_run = conduct(plan, context, blank.id)
        result = _judged(blank, plan_run, context)
    except ValidationError as error:
        return CheckedPlan(refused_by_validation(blank, error), plan)
    is_right = result.verdict in (Verdict.PASS, Verdict.SOFTWARE_ONLY)
    for later in plan.then(_by_job(plan_run)) if plan.then and is_right else ():
        further = examine_plan(blank, later, context)
        if further.result.verdict not in CLEAN:
            return further
        result = replace(
            result,
            verdict=further.result.verdict if result.verdict == Verdict.PASS else result.verdict,
            missing=tuple(dict.fromkeys(result.missing + further.result.missing)),
            elements=result.elements + further.result.elements,
        )
    return CheckedPlan(result, plan, tuple(plan_run.executions))


def _by_job(plan_run: PlanRun) -> dict[str, bytes]:
    """Each job's output under its own label, whichever engine gave it."""
    jobs = {job.label: job for job in plan_run.plan.jobs if isinstance(job, Job)}
    executions = sorted(plan_run.executions, key=lambda execution: not execution.is_interpreted)
    outputs = {
        execution.dispatch.label: execution
        for execution in executions
        if execution.outcome.sampled is None
    }
    return {
        label: outputs[label].bytes_of(plan_run.plan.output) for label in jobs if label in outputs
    }


def refused_by_validation(blank: Result, error: ValidationError) -> Result:
    summary = "The validation layer objects: the fault is in the case's shader or in coopcheck."
    file = blank.case.get("shader")
    return replace(
        blank,
        verdict=Verdict.INVALID,
        diagnosis=Diagnosis(summary),
        validation=error.args,
        findings=tuple(Finding(rule="validation", message=text, file=file) for text in error.args),
    )


def skipped(blank: Result, reason: str) -> Result:
    missing = (Missing(PathName.SOFTWARE, reason.partition("\n")[0]),)
    return replace(blank, verdict=Verdict.SKIP, missing=missing, diagnosis=Diagnosis(reason))


def _judged(blank: Result, plan_run: PlanRun, context: CheckContext) -> Result:
    missing = tuple(dict.fromkeys(plan_run.missing))
    lacks_control = any(each.path == PathName.SOFTWARE for each in missing)
    if not plan_run.executions or (lacks_control and not plan_run.errors):
        reasons = [each.reason for each in missing if plan_run.findings]
        diagnosis = Diagnosis("\n".join(reasons)) if reasons else None
        findings = tuple(plan_run.findings)
        return replace(
            blank, verdict=Verdict.SKIP, missing=missing, findings=findings, diagnosis=diagnosis
        )

    for execution in (each for each in plan_run.executions if each.is_interpreted):
        setters.try_out(plan_run, execution)
    scored = score(plan_run)
    result = tally(replace(blank, missing=missing), plan_run, scored)
    if scored.failed:
        result = inquire(result, plan_run, scored, context)
    elif plan_run.errors:
        verdict, diagnosis = blame_errors(plan_run.errors)
        result = replace(result, verdict=verdict, diagnosis=diagnosis)
    return replace(result, findings=tuple(plan_run.findings))
