"""Takes one case through collect, decide and explain, on an open device."""

import dataclasses
from dataclasses import dataclass

from msgspec.structs import replace

from coopcheck.base.errors import BadInputError, ParameterError
from coopcheck.checking.collect import collect
from coopcheck.checking.conclusion import concluded, diagnosis_of_errors, with_findings
from coopcheck.checking.executions import CheckContext, Execution, PlanRun, place_of
from coopcheck.engines.engine import RefusalError, ValidationError
from coopcheck.engines.shader import module_of
from coopcheck.engines.stand_ins import stand_in
from coopcheck.explain import advice, summary
from coopcheck.explain.causes import setters
from coopcheck.explain.tally import with_tally
from coopcheck.lint.presentation import presented
from coopcheck.model.case import Case
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.evidence import Evidence
from coopcheck.model.finding import Finding
from coopcheck.model.jobs import Executor, Job, Missing, Plan
from coopcheck.model.kind import Objection
from coopcheck.model.options import CheckOptions, ignored_rules
from coopcheck.model.result import Result
from coopcheck.model.verdict import CLEAN, PathName, Verdict

# A key of a case, its plainest value, and what to tell the user if the case passes with that.
PLAINER_SETTINGS = (
    ("parameters", "runtime", "It passes when the same parameters come at run time."),
    ("robust", False, "It passes without robust buffer access."),
    ("optimised", False, "It passes unoptimised."),
)


@dataclass(frozen=True)
class CheckedPlan:
    result: Result
    plan: Plan | None = None  # a case may have several, and this is the one at which it stopped
    executions: tuple[Execution, ...] = ()
    earlier: tuple[Execution, ...] = ()  # of the passes before that plan

    def outputs(self) -> dict[str, bytes]:
        """Whole buffers by name: the device's, or else the interpreter's."""
        if not (self.plan and self.executions):
            return {}
        best = min(self.executions[::-1], key=lambda execution: execution.is_interpreted)
        return {output.name: best.bytes_of(output) for output in self.plan.outputs}


def check(case: Case, seed: int, device: Executor, options: CheckOptions | None = None) -> Result:
    return examine(case, seed, device, options).result


def examine(
    case: Case, seed: int, device: Executor, options: CheckOptions | None = None
) -> CheckedPlan:
    """Like `check`, for a caller that also wants the executions."""
    context = context_for(case, seed, device, options or CheckOptions())
    if objection := case.parameters.objection():
        return _examine_objection(case, objection, context)
    found = _examine_legal(case, context)
    result = found.result
    if result.verdict in (Verdict.DRIVER_FAULT, Verdict.FLAKY, Verdict.MISMATCH):
        if case.is_known_fault_of(device.info):
            result = replace(result, expect=case.expect or result.verdict)
    elif not (result.disagreements and getattr(case.parameters, "optimised", False)):
        return found
    return dataclasses.replace(found, result=_with_plainer_settings(result, case, context))


def context_for(case: Case, seed: int, device: Executor, options: CheckOptions) -> CheckContext:
    parameters = case.parameters
    ignore = (*options.ignore, *parameters.ignore, *parameters.deliberate)
    rules = ignored_rules(ignore, parameters.shader_names)
    return CheckContext(device, options, seed, rules, case.is_built_in)


def examine_plan(blank: Result, plan: Plan, context: CheckContext) -> CheckedPlan:
    """Fills in a result that so far only says which case it is.

    The plans before and after this one are checked too, up to the first that fails.
    """
    for earlier in plan.before:
        if (ended := examine_plan(blank, earlier, context)).result.verdict not in CLEAN:
            return ended
    try:
        result, run = _check_one_plan(blank, plan, context)
    except ValidationError as error:
        return CheckedPlan(refused_by_validation(blank, error), plan)
    checked = CheckedPlan(result, plan, tuple(run.executions))
    if result.verdict not in CLEAN or result.verdict == Verdict.SKIP:
        return checked
    if plan.next_pass:
        further = examine_plan(blank, plan.next_pass(checked.outputs()), context)
        further = dataclasses.replace(further, earlier=(*checked.executions, *further.earlier))
        if further.result.verdict not in CLEAN or further.result.verdict == Verdict.SKIP:
            return further
        return dataclasses.replace(further, result=_followed_by(further.result, result))
    for later in plan.then(_outputs_by_job(run)) if plan.then else ():
        further = examine_plan(blank, later, context)
        if further.result.verdict not in CLEAN:
            return further
        result = _followed_by(result, further.result)
    return dataclasses.replace(checked, result=result)


def objected(result: Result, objection: Objection) -> Result:
    evidence = Evidence(is_undefined=not objection.is_legal, has_mistake=objection.is_legal)
    diagnosis = Diagnosis(objection.reason, fix=objection.fix)
    return concluded(replace(result, diagnosis=diagnosis), evidence)


def refused_by_validation(blank: Result, error: ValidationError) -> Result:
    file = blank.case.get("shader")
    findings = [Finding(rule="validation", message=text, file=file) for text in error.args]
    text = "The validation layer objects: the fault is in the case's shader or in coopcheck."
    return replace(with_findings(blank, findings), diagnosis=Diagnosis(text), validation=error.args)


def _check_one_plan(blank: Result, plan: Plan, context: CheckContext) -> tuple[Result, PlanRun]:
    collected, decision = collect(plan, context, blank.id)
    run, evidence = collected.run, collected.evidence
    result = concluded(replace(blank, missing=tuple(dict.fromkeys(run.missing))), evidence)

    # From here on, the result is only explained.
    if evidence.has_run:
        result = with_tally(result, collected)
    for execution in run.interpreted:
        setters.try_out(run, execution)
        advice.add_to(run, execution, context.device.info)
    if plan.place_findings:
        run.findings[:] = {place_of(e): e for e in map(plan.place_findings, run.findings)}.values()
    for execution in run.interpreted if run.findings else ():
        run.findings[:] = presented(run.findings, module_of(execution.dispatch)[0])
    if evidence.is_wrong:
        from coopcheck.explain.failure import explain_failure  # slow to import, and rarely needed

        assert decision.reason
        result = explain_failure(result, collected, decision.reason, context)
    elif run.errors:
        result = replace(result, diagnosis=diagnosis_of_errors(run.errors))
    elif evidence.has_run:
        result = replace(result, diagnosis=summary.diagnosis_of_gaps(evidence))
    elif run.findings and result.missing:
        reasons = "\n".join(each.reason for each in result.missing)
        result = replace(result, diagnosis=Diagnosis(reasons))
    return replace(result, findings=tuple(run.findings)), run


def _examine_objection(case: Case, objection: Objection, context: CheckContext) -> CheckedPlan:
    """The case's parameters break a rule, which settles its verdict. A run only adds detail."""
    found = CheckedPlan(Result.of(case))
    may_probe = objection.is_legal or context.options.run_invalid
    if may_probe and (probe := case.parameters.probe(context.device.info, objection.is_legal)):
        found = examine_plan(found.result, probe, context)
    if found.result.validation:
        return found
    return dataclasses.replace(found, result=objected(found.result, objection))


def _examine_legal(case: Case, context: CheckContext) -> CheckedPlan:
    try:
        plan = case.parameters.prepare(case.rng(context.seed), context.device)
    except ParameterError as error:
        raise BadInputError(f"{case.source or case.id}: {error.key}: {error.cause}") from error
    except RefusalError as error:
        missing = (Missing(PathName.SOFTWARE, str(error).partition("\n")[0]),)
        return CheckedPlan(Result.of(case, missing=missing, diagnosis=Diagnosis(str(error))))
    jobs = [job for job in plan.jobs if isinstance(job, Job)]
    if case.parameters.shader and not any(job.shader.authored for job in jobs):
        plan = dataclasses.replace(
            plan, jobs=[*plan.jobs, *_for_the_interpreter(case, context.seed)]
        )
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


def _with_plainer_settings(result: Result, case: Case, context: CheckContext) -> Result:
    """Says so if only the way in which the shader was compiled sets the failure off."""
    context = dataclasses.replace(context, options=replace(context.options, localise=False))
    for key, plain, sentence in PLAINER_SETTINGS:
        if getattr(case.parameters, key, plain) == plain:
            continue
        plainer = replace(case, parameters=replace(case.parameters, **{key: plain}))
        if _examine_legal(plainer, context).result.verdict == Verdict.PASS:
            assert result.diagnosis
            if key == "optimised" and result.evidence.shader_is_wrong:
                sentence = "It passes unoptimised, so the optimiser is at fault."
            result = replace(result, diagnosis=summary.amended(result.diagnosis, sentence))
    return result


def _outputs_by_job(run: PlanRun) -> dict[str, bytes]:
    """Each job's whole output under its own label. A device's is preferred to the interpreter's."""
    labels = [job.label for job in run.plan.jobs if isinstance(job, Job)]
    executions = sorted(run.executions, key=lambda execution: not execution.is_interpreted)
    whole = {each.dispatch.label: each for each in executions if not each.is_sampled}
    return {label: whole[label].bytes_of(run.plan.output) for label in labels if label in whole}


def _followed_by(result: Result, later: Result) -> Result:
    """Joins the results of two plans of one case, in neither of which anything was wrong."""
    evidence = result.evidence.followed_by(later.evidence)
    findings = {place_of(each): each for each in (*later.findings, *result.findings)}
    counts = [each.workgroups for each in (result, later) if each.workgroups]
    joined = replace(
        result,
        paths=tuple(dict.fromkeys(result.paths + later.paths)),
        missing=tuple(dict.fromkeys(result.missing + later.missing)),
        elements=evidence.judged,
        findings=tuple(findings.values()),
        workgroups=sum(counts[1:], counts[0]) if counts else None,
        diagnosis=summary.diagnosis_of_gaps(evidence),
    )
    return concluded(joined, evidence)
