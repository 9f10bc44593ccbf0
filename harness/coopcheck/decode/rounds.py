"""Runs a mounted callback on ever more blocks, until some fail."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from dataclasses import replace as changed
from itertools import chain
from math import prod

from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.checking.executions import CheckContext, place_of
from coopcheck.decode.probing.explain import explain
from coopcheck.decode.samples import Samples, draw_samples
from coopcheck.decode.subject import DecodeSource
from coopcheck.decode.weights import Weights, chunks
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Coverage, Result
from coopcheck.model.verdict import CLEAN, PathName, Verdict
from coopcheck.runner.pipeline import CheckedPlan, examine_plan

VALUES_INTERPRETED, MIN_INTERPRETED = 2**14, 64  # the second counts blocks


@dataclass(frozen=True)
class Request:
    subject: DecodeSource
    seed: int
    weights: Sequence[Weights] = ()
    subnormals: bool = True
    check_options: CheckOptions = field(default_factory=CheckOptions)


def run_rounds(wrapped: WrappedCallback, request: Request, blank: Result) -> Result:
    """The interpreter gets a few blocks first, and then whatever fails on the device."""
    context = CheckContext(wrapped.device, request.check_options, request.seed)
    interprets_all = request.check_options.all_workgroups or wrapped.device.info.is_interpreted

    def check(samples: Samples, interpreted: bool) -> CheckedPlan:
        found = examine_plan(blank, plan := wrapped.plan(samples, interpreted), context)
        is_excused = any(
            each.rule in context.check_options.ignore for each in found.result.findings
        )
        if is_excused and found.result.disagreements and not fails_in_software(found.result):
            # With undefined behaviour that is to be ignored, only a device's values count.
            jobs = [job for job in plan.jobs if job.path != PathName.INTERPRETER]
            return examine_plan(blank, changed(plan, jobs=jobs), context)
        return found

    designed = draw_samples(wrapped.format, RandomState(request.seed), request.subnormals)
    # The last blocks are those with a field of all zeros or all ones.
    first = check(
        designed.last(max(MIN_INTERPRETED, VALUES_INTERPRETED // wrapped.format.values)), True
    )
    if first.result.verdict not in CLEAN:
        return _explained(first, wrapped, designed, request.seed, "")

    passed, left_out = [first.result], 0
    weights = chunks(wrapped.format, request.weights, request.subnormals)
    for source, samples in chain([("", designed)], weights):
        found = check(samples, interprets_all)
        if found.result.verdict not in (*CLEAN, Verdict.FLAKY) and not interprets_all:
            again = check(samples, True)
            found = found if again.result.verdict in CLEAN else again
        if found.result.verdict not in (Verdict.PASS, Verdict.SOFTWARE_ONLY):
            return _explained(found, wrapped, samples, request.seed, source)
        passed.append(found.result)
        left_out += 0 if interprets_all else prod(found.executions[0].dispatch.groups)
    return _together(passed, left_out)


def _together(passed: list[Result], left_out: int) -> Result:
    """`left_out` counts the workgroups that only the device ran."""
    first, *whole = passed
    seen = [each.workgroups for each in passed if each.workgroups]
    interpreted, total = sum(c.interpreted for c in seen), sum(c.total for c in seen)
    findings = {place_of(each): each for result in passed for each in result.findings}
    return replace(
        whole[-1],
        paths=tuple(dict.fromkeys((*whole[-1].paths, *first.paths))),
        elements=sum(each.elements for each in whole),
        findings=tuple(findings.values()),
        workgroups=Coverage(interpreted, total + left_out) if seen else None,
    )


def _explained(
    found: CheckedPlan, wrapped: WrappedCallback, samples: Samples, seed: int, source: str
) -> Result:
    result = found.result
    is_telling = result.verdict in (Verdict.SHADER_FAULT, Verdict.DRIVER_FAULT)
    if not (is_telling and fails_in_software(result)):
        return result
    if not (cause := explain(wrapped, samples, RandomState(seed))).summary:
        return result
    summary = cause.summary + f" Found in {source}." * bool(source)
    if result.verdict == Verdict.DRIVER_FAULT:
        assert result.diagnosis
        summary = f"{result.diagnosis.summary}\n{summary}"
    return replace(result, diagnosis=replace(cause, summary=summary))


def fails_in_software(result: Result) -> bool:
    """Where the function is called directly, on the device or on the interpreter."""
    direct = (
        PathName.SOFTWARE,
        PathName.INTERPRETER,
        f"{PathName.INTERPRETER} {PathName.SOFTWARE}",
    )
    return any(found.job in direct for found in result.disagreements)
