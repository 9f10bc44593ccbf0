"""Runs the interpreter on one dispatch, at each subgroup size that matters."""

from collections.abc import Iterator
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from coopcheck.checking.bounds import disputed, stored_in
from coopcheck.checking.executions import CheckContext, Execution, PlanRun, place_of
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.shader import module_of
from coopcheck.lint.support import unsupported
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Job
from coopcheck.model.outcome import Outcome
from coopcheck.numerics.compare import compare
from coopcheck.spirv.matrices import MATRIX
from coopcheck.spirv.module import Module
from coopcheck.spirv.specialize import workgroup_size
from coopcheck.spirv.subgroups import can_tell_size

USUAL_SUBGROUP = 32  # of the only devices with tensor addressing
COMMON_SUBGROUPS = (8, 32, 64)
ALL_SUBGROUPS = (4, 8, 16, 32, 64, 128)


def interpret(job: Job, dispatch: Dispatch, context: CheckContext, size: int) -> Execution:
    engine = Interpreter(
        subgroup_size=size,
        workgroups="all" if context.check_options.all_workgroups else "sample",
        seed=context.seed,
    )
    return Execution(job, dispatch, engine.run(dispatch), engine)


def again(execution: Execution, dispatch: Dispatch | None = None, **settings: object) -> Execution:
    """With other settings of the interpreter."""
    assert isinstance(execution.engine, Interpreter)
    engine = changed(execution.engine, **settings)  # type: ignore[arg-type]
    dispatch = dispatch or execution.dispatch
    return Execution(execution.job, dispatch, engine.run(dispatch), engine)


def size_of(execution: Execution) -> int:
    assert isinstance(execution.engine, Interpreter)
    return execution.engine.subgroup_size


def can_tell(dispatch: Dispatch, *sizes: int) -> bool:
    return len(set(sizes)) > 1 and can_tell_size(*module_of(dispatch), min(sizes))


def is_for_other_matrices(dispatch: Dispatch, info: DeviceInfo) -> bool:
    """Its shapes are not this device's own, so it was written for another's subgroups too."""
    module, entry = module_of(dispatch)
    own = replace(info, shapes=tuple(shape for shape in info.shapes if not shape.flexible))
    return _has_matrices(module) and bool(unsupported(module, entry, dispatch.spirv, own, dispatch))


def legal_sizes(dispatch: Dispatch) -> list[int]:
    """Matrices need whole subgroups."""
    module, entry = module_of(dispatch)
    width = workgroup_size(module, entry)[0] if _has_matrices(module) else 0
    return [size for size in ALL_SUBGROUPS if width % size == 0] or list(ALL_SUBGROUPS)


def is_right(execution: Execution, plan_run: PlanRun) -> bool:
    return not _errors(execution, plan_run) and not any(_misses(execution, plan_run))


def is_mended(
    edited: Execution, before: Execution, plan_run: PlanRun, cured: Finding | None = None
) -> bool:
    """Every output is right, with no new error, and none like the one that was to be cured."""
    known = {place_of(each) for each in before.outcome.findings} - {cured and place_of(cured)}
    is_clean = all(place_of(each) in known for each in _errors(edited, plan_run))
    stores = (written for each in edited.outcome.written.values() for written in each)
    is_judged = any(np.isfinite(written.bounds).all() for written in stores)
    return is_clean and is_judged and not any(_misses(edited, plan_run))


def at_other_sizes(
    first: Execution, plan_run: PlanRun, context: CheckContext, info: DeviceInfo
) -> None:
    """A size that was not asked for, and that the device does not have, earns only a warning."""
    asked, dispatch = context.check_options.subgroup_sizes, first.dispatch
    legal = legal_sizes(dispatch)
    # The shapes of matrices tie a shader to one family of devices, and so does a capture.
    is_tied = plan_run.plan.recording or _has_matrices(module_of(dispatch)[0])
    usual = () if is_tied else COMMON_SUBGROUPS
    executions = {size_of(first): first}

    def add(sizes: tuple[int, ...]) -> dict[int, bool]:
        for size in (n for n in sizes if n in legal and n not in executions):
            if can_tell(dispatch, size, size_of(first)):
                executions[size] = again(first, subgroup_size=size)
        return {
            n: _is_like(executions.get(n, first), first, plan_run)
            for n in {*executions, *sizes} & {*legal}
        }

    if all(add(asked or usual).values()):
        return
    alike = add(asked or ALL_SUBGROUPS) | {size_of(first): True}
    has_reference = any(output.source for output in plan_run.plan.outputs)
    good = {
        n: is_right(executions.get(n, first), plan_run) if has_reference else alike[n]
        for n in alike
    }
    counted = {size_of(first), *(asked or info.offered_subgroups)}
    bad = sorted(n for n in good if not good[n])
    seen = {place_of(each) for each in first.outcome.findings}
    for size in (n for n in bad if n in executions):
        for each in (e for e in _errors(executions[size], plan_run) if place_of(e) not in seen):
            level = each.level if size in counted else Level.WARNING
            details = (*each.context, f"with subgroups of {size}")
            plan_run.note(replace(each, level=level, context=details))
    if right := sorted(n for n in good if good[n]):
        words = "right at {}, wrong at {}" if has_reference else "one at {}, another at {}"
        text = words.format(*(", ".join(map(str, sizes)) for sizes in (right, bad)))
        level = Level.ERROR if counted & {*bad} else Level.WARNING
        plan_run.note(size_finding(dispatch, text, right, level))


def size_finding(
    dispatch: Dispatch, text: str, right: list[int], level: Level = Level.ERROR
) -> Finding:
    module, entry = module_of(dispatch)
    code = list(module.code(entry))
    uses = [each for each in code if each.op.startswith(("OpGroup", "OpSubgroup"))]
    uses += [
        each
        for each in code
        if each.op == "OpLoad" and "Subgroup" in str(module.decoration(each.args[0], "BuiltIn"))
    ]
    size = USUAL_SUBGROUP if USUAL_SUBGROUP in right else right[0]
    found = Finding(
        rule="subgroup-size",
        level=level,
        message=f"the result depends on the subgroup size: {text}",
        file=dispatch.source,
        fix=(f"if your program requires one size, state it in the case: subgroup_size = {size}",),
    )
    return (
        found.at(uses[0].place.file, uses[0].place.line, uses[0].number, uses[0].op)
        if uses
        else found
    )


def _has_matrices(module: Module) -> bool:
    return any(each.op == MATRIX for each in module.declarations)


def _errors(execution: Execution, plan_run: PlanRun) -> list[Finding]:
    found = execution.outcome.findings
    return [
        each for each in found if each.level == Level.ERROR and each.rule not in plan_run.ignore
    ]


def _misses(execution: Execution, plan_run: PlanRun) -> Iterator[bool]:
    """For each output with a reference. Rounding, and what a sample left out, do not count."""
    for output in (each for each in plan_run.plan.outputs if each.source):
        stored = stored_in(output, execution.outcome, execution.index_of(output))
        tolerance = stored.bounds + (0 if output.tolerance is None else output.tolerance)
        if execution.outcome.sampled is not None:
            tolerance = np.where(stored.is_written, tolerance, np.inf)
        found = compare(changed(output, tolerance=tolerance), execution.bytes_of(output))
        is_known = np.isfinite(tolerance).reshape(*found.wrong.shape, -1).all(axis=2)
        yield bool((found.wrong & is_known).any() or found.outside.size)


def _is_like(execution: Execution, first: Execution, plan_run: PlanRun) -> bool:
    if execution is first:
        return True
    if any(output.source for output in plan_run.plan.outputs):
        return is_right(execution, plan_run) == is_right(first, plan_run)
    if bool(_errors(execution, plan_run)) != bool(_errors(first, plan_run)):
        return False
    return not _differ(first.outcome, execution.outcome)


def _differ(one: Outcome, other: Outcome) -> bool:
    """Each of them lies outside the other's bounds, somewhere that both have run."""
    there, back = disputed(one, other), disputed(other, one)
    return any(
        np.intersect1d(there[index], back[index]).size for index in there.keys() & back.keys()
    )
