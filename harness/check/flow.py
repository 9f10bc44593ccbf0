"""Takes one case through every stage, from legality to verdict."""

from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as changed

from msgspec.structs import replace

from harness.base.errors import BadInputError, ParameterError, SourceError
from harness.base.verdict import CLEAN, PathName, Verdict
from harness.check.blame import Diagnosis, amended, blame_errors
from harness.check.causes import setters
from harness.check.hearing import Bench, Hearing, Trial
from harness.check.investigation import REPEATS as REPEATS
from harness.check.investigation import inquire
from harness.check.preparation import UNUSED_BINDING as UNUSED_BINDING
from harness.check.preparation import dispatch_of as dispatch_of
from harness.check.result import Result
from harness.check.scoring import score
from harness.check.tally import tally
from harness.check.trials import conduct
from harness.engines.engine import Executor, RefusalError, ValidationError
from harness.engines.stand_ins import stand_in
from harness.model.case import Case
from harness.model.finding import Finding
from harness.model.jobs import Job, Missing, Plan
from harness.model.scrutiny import Scrutiny
from harness.numerics.compare import compare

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
class Examination:
    result: Result
    plan: Plan | None = None  # of those before and after the case's own, where it stopped
    trials: tuple[Trial, ...] = ()

    def outputs(self) -> dict[str, bytes]:
        """Whole buffers by name: the device's, or else the twin's or the interpreter's."""
        if not (self.plan and self.trials):
            return {}
        best = min(self.trials[::-1], key=lambda trial: (trial.is_interpreted, trial.is_twin))
        return {output.name: best.bytes_of(output) for output in self.plan.outputs}


def check(
    case: Case,
    seed: int,
    device: Executor,
    run_invalid: bool = False,
    scrutiny: Scrutiny | None = None,
) -> Result:
    return examine(case, seed, device, run_invalid, scrutiny).result


def examine(
    case: Case,
    seed: int,
    device: Executor,
    run_invalid: bool = False,
    scrutiny: Scrutiny | None = None,
) -> Examination:
    objection, blank = case.parameters.objection(), Result.of(case)
    scrutiny = scrutiny or Scrutiny()
    ignore = (*scrutiny.ignore, *case.parameters.ignore, *case.parameters.deliberate)
    bench = Bench(device, replace(scrutiny, ignore=ignore), seed, is_built_in=case.is_built_in)
    if not objection:
        found = _examine_legal(case, bench)
        if found.result.verdict not in (Verdict.DRIVER_FAULT, Verdict.FLAKY):
            return found
        result = _with_plainer_twins(found, case, bench)
        if case.is_known_fault_of(device.info):
            result = replace(result, expect=case.expect or result.verdict)
        return changed(found, result=result)

    diagnosis = Diagnosis(objection.reason, fix=objection.fix)
    legal = objection.is_legal
    if (legal or run_invalid) and (probe := case.parameters.probe(device.info, legal)):
        # What the probe saw is evidence; the verdict was settled without it.
        seen = examine_plan(blank, probe, bench)
        if seen.result.validation:
            return seen
        return changed(
            seen, result=replace(seen.result, verdict=objection.verdict, diagnosis=diagnosis)
        )
    return Examination(Result.of(case, objection.verdict, diagnosis=diagnosis))


def _examine_legal(case: Case, bench: Bench) -> Examination:
    try:
        plan = case.parameters.prepare(case.rng(bench.seed), bench.device)
    except ParameterError as error:
        raise BadInputError(f"{case.source or case.id}: {error.key}: {error.cause}") from error
    except RefusalError as error:
        return Examination(skipped(Result.of(case), str(error)))
    jobs = [job for job in plan.jobs if isinstance(job, Job)]
    if case.parameters.shader and not any(job.shader.authored for job in jobs):
        plan = changed(plan, jobs=[*plan.jobs, *_for_the_interpreter(case, bench.seed)])
    return examine_plan(Result.of(case), plan, bench)


def _for_the_interpreter(case: Case, seed: int) -> list[Job]:
    """The user's shader is checked even where this device could not run it."""
    info = stand_in()
    jobs = case.parameters.plan(case.rng(seed), info).jobs
    own = [job for job in jobs if isinstance(job, Job) and job.shader.authored]
    size = info.subgroup_size
    return [
        replace(j, path=PathName.INTERPRETER, subgroup_size=j.subgroup_size or size) for j in own
    ]


def _with_plainer_twins(found: Examination, case: Case, bench: Bench) -> Result:
    """Says so if only the way in which the shader was compiled sets the fault off."""
    result = found.result
    bench = changed(bench, scrutiny=replace(bench.scrutiny, localise=False))
    for key, plain, sentence, verdict in TWINS:
        if getattr(case.parameters, key, plain) == plain:
            continue
        twin = replace(case, parameters=replace(case.parameters, **{key: plain}))
        if _examine_legal(twin, bench).result.verdict != Verdict.PASS:
            continue
        if verdict and result.verdict == Verdict.DRIVER_FAULT:
            if PathName.INTERPRETER not in found.result.paths:
                with suppress(SourceError):  # the optimiser's output is not even valid
                    found = _examine_legal(case, changed(bench, interprets_ours=True))
            if _clears_the_optimiser(found):
                sentence = OPTIMISER_CLEARED
            else:
                result = replace(result, verdict=verdict)
        assert result.diagnosis
        result = replace(result, diagnosis=amended(result.diagnosis, sentence))
    return result


def _clears_the_optimiser(found: Examination) -> bool:
    """A device that departs from wrong SPIR-V proves nothing about right SPIR-V."""
    outputs = found.plan.outputs if found.plan else ()
    agreements = [
        compare(output, trial.bytes_of(output)).agrees
        for trial in found.trials
        if trial.is_interpreted
        for output in outputs
    ]
    return found.result.verdict == Verdict.DRIVER_FAULT and bool(agreements) and all(agreements)


def check_plan(blank: Result, plan: Plan, device: Executor) -> Result:
    """Fills in a result that so far only says which case it is."""
    return follow_plan(blank, plan, device)[0]


def follow_plan(blank: Result, plan: Plan, device: Executor) -> tuple[Result, Plan]:
    """Also gives the plan, of those before and after this one, at which it stopped."""
    found = examine_plan(blank, plan, Bench(device))
    return found.result, found.plan or plan


def examine_plan(blank: Result, plan: Plan, bench: Bench) -> Examination:
    for earlier in plan.before:
        if (ended := examine_plan(blank, earlier, bench)).result.verdict not in CLEAN:
            return ended
    try:
        hearing = conduct(plan, bench, blank.id)
        result = _judged(blank, hearing, bench)
    except ValidationError as error:
        return Examination(refused_by_validation(blank, error), plan)
    is_right = result.verdict in (Verdict.PASS, Verdict.SOFTWARE_ONLY)
    for later in plan.then(_by_job(hearing)) if plan.then and is_right else ():
        further = examine_plan(blank, later, bench)
        if further.result.verdict not in CLEAN:
            return further
        result = replace(
            result,
            verdict=further.result.verdict if result.verdict == Verdict.PASS else result.verdict,
            missing=tuple(dict.fromkeys(result.missing + further.result.missing)),
            elements=result.elements + further.result.elements,
        )
    return Examination(result, plan, tuple(hearing.trials))


def _by_job(hearing: Hearing) -> dict[str, bytes]:
    """Each job's output under its own label, whichever engine gave it."""
    jobs = {job.label: job for job in hearing.plan.jobs if isinstance(job, Job)}
    trials = sorted(hearing.trials, key=lambda trial: not trial.is_interpreted)
    outputs = {trial.dispatch.label: trial for trial in trials if trial.outcome.sampled is None}
    return {
        label: outputs[label].bytes_of(hearing.plan.output) for label in jobs if label in outputs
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


def _judged(blank: Result, hearing: Hearing, bench: Bench) -> Result:
    missing = tuple(dict.fromkeys(hearing.missing))
    lacks_control = any(each.path == PathName.SOFTWARE for each in missing)
    if not hearing.trials or (lacks_control and not hearing.errors):
        reasons = [each.reason for each in missing if hearing.findings]
        diagnosis = Diagnosis("\n".join(reasons)) if reasons else None
        findings = tuple(hearing.findings)
        return replace(
            blank, verdict=Verdict.SKIP, missing=missing, findings=findings, diagnosis=diagnosis
        )

    for trial in (each for each in hearing.trials if each.is_interpreted):
        setters.try_out(hearing, trial)
    scored = score(hearing)
    result = tally(replace(blank, missing=missing), hearing, scored)
    if scored.failed:
        result = inquire(result, hearing, scored, bench)
    elif hearing.errors:
        verdict, diagnosis = blame_errors(hearing.errors)
        result = replace(result, verdict=verdict, diagnosis=diagnosis)
    return replace(result, findings=tuple(hearing.findings))
