"""What a worker does with a captured dispatch: it checks it, and reports what it touched."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.capture.assemble import assemble, read_record
from coopcheck.capture.kind import Captured
from coopcheck.capture.records import Device
from coopcheck.capture.shader_facts import facts_of
from coopcheck.capture.store import Store
from coopcheck.capture.unset_push import unset_push_finding
from coopcheck.checking.conclusion import with_findings
from coopcheck.checking.executions import Execution
from coopcheck.dataflow import stages
from coopcheck.dataflow.accesses import BufferUse, Footprint
from coopcheck.dataflow.ranges import Ranges
from coopcheck.model.case import Case
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Executor
from coopcheck.model.options import CheckOptions, ignored_rules
from coopcheck.model.result import Result
from coopcheck.runner import pipeline

_READ_TYPES = {
    "uniform": stages.UNIFORM_READ,
    "uniform-texels": stages.SAMPLED_READ,
    "sampled-image": stages.SAMPLED_READ,
    "combined-image": stages.SAMPLED_READ,
}


class DispatchResult(Result, frozen=True, kw_only=True):
    footprint: Footprint


def check_dispatch(case: Case, seed: int, device: Executor, options: CheckOptions) -> Result:
    """A `CaseCheck` for any case. A captured one, if interpreted, gives a DispatchResult."""
    if not isinstance(case.parameters, Captured):
        return pipeline.check(case, seed, device, options)
    checked = pipeline.examine(case, seed, device, replace(options, logs_accesses=True))
    return dispatch_result(case.parameters, checked, options)


def dispatch_result(
    captured: Captured, checked: pipeline.CheckedPlan, options: CheckOptions
) -> Result:
    interpreted = [each for each in checked.executions if each.is_interpreted]
    findings = list(_parameter_findings(captured, was_interpreted=bool(interpreted)))
    result = with_more_findings(checked.result, findings, options.ignore)
    if not interpreted:
        return result
    fields = {name: getattr(result, name) for name in Result.__struct_fields__}
    return DispatchResult(**fields, footprint=_footprint(interpreted[0], result))


def with_more_findings(
    result: Result, findings: Sequence[Finding], ignore: Sequence[str]
) -> Result:
    """Those that the user ignores become notes."""
    kept = []
    for each in findings:
        names = result.case.get("pipeline", ""), result.case.get("label", ""), each.file or ""
        is_ignored = each.rule in ignored_rules(ignore, names)
        kept.append(replace(each, level=Level.NOTE) if is_ignored else each)
    return with_findings(result, kept) if kept else result


def ranges_of_rows(rows: Array) -> Ranges:
    """Each row is a start and an end, and perhaps an instruction."""
    return Ranges.of(rows[:, 0], rows[:, 1], rows[:, 2] if rows.shape[1] > 2 else 0)


def _parameter_findings(captured: Captured, was_interpreted: bool) -> Iterator[Finding]:
    entry, store = captured.entry, Store(Path(captured.folder))
    if not entry.record:
        return
    record = read_record(store, entry.record)
    device = store.read_as(record.device, Device).info
    # VUID-vkCmdDispatch-groupCountX-00386 and its like, also for a base and for an indirect grid.
    axes = zip("xyz", record.base_group, record.groups, device.max_groups, strict=True)
    for axis, base, count, limit in axes:
        if 0 < limit < base + count:
            yield Finding(
                rule="grid-limit",
                message=(
                    f"the grid reaches {base + count:,} workgroups along {axis}, and the device's "
                    f"maxComputeWorkGroupCount allows {limit:,}"
                ),
                file=entry.pipeline,
                fix=("Spread the workgroups over more axes, or over several dispatches.",),
            )
    # A dispatch whose result depends on unset push constants was not interpreted.
    if record.unset_push and not was_interpreted:
        dispatch, _ = assemble(store, entry.record, entry.pipeline)
        size = dispatch.subgroup_size or device.subgroup_size
        if finding := unset_push_finding(dispatch, record.unset_push, size):
            yield finding


def _footprint(execution: Execution, result: Result) -> Footprint:
    dispatch, outcome = execution.dispatch, execution.outcome
    uses = {
        index: BufferUse(
            ranges_of_rows(accesses.reads),
            ranges_of_rows(accesses.writes),
            _read_type(dispatch, index),
            dispatch.regions[index].name,
        )
        for index, accesses in outcome.accesses.items()
    }
    tags = [ranges.tags for use in uses.values() for ranges in (use.reads, use.writes)]
    instructions = set(np.unique(np.concatenate(tags)).tolist()) if tags else set()
    # After undefined or implementation-defined behaviour, the device may have stored elsewhere.
    is_sure = not (result.is_failure or result.evidence.has_ignored_undefined or outcome.unsettled)
    facts = facts_of(dispatch.spirv, dispatch.source, instructions)
    return Footprint(dispatch.source, uses, is_sure and not execution.is_sampled, facts)


def _read_type(dispatch: Dispatch, buffer: int) -> stages.AccessType:
    """Where bindings of several kinds overlap, a barrier for any one of them has to do."""
    kinds = [each.kind for each in dispatch.descriptors if each.buffer == buffer] or ["storage"]
    found, *others = (_READ_TYPES.get(kind, stages.STORAGE_READ) for kind in kinds)
    for other in others:
        found = found._replace(mask=found.mask | other.mask)
    return found
