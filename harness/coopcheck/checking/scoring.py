"""Compares each trial's outputs: with their references, and with the interpreter's bounds."""

from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from coopcheck.base.components import Array
from coopcheck.checking import interpretation
from coopcheck.checking.bounds import disputed, offsets_of, positions_of, stored_in, yardstick
from coopcheck.checking.executions import Execution, PlanRun
from coopcheck.checking.plausibility import narrowed
from coopcheck.checking.rounding import allow_for_rounding
from coopcheck.model.buffers import Output
from coopcheck.model.finding import Finding, Level
from coopcheck.model.outcome import Outcome
from coopcheck.model.verdict import PathName
from coopcheck.numerics.compare import Comparison, compare

SOUGHT = 8  # wrong elements whose workgroups a sample is made to include
MAX_SAMPLES = 200  # a dispatch of so many samples is still run whole, before a driver is blamed


@dataclass(eq=False)
class OutputComparison:
    """One output, what it should hold, and how each trial did."""

    output: Output
    compared: dict[Execution, Comparison]

    @property
    def failed(self) -> list[Execution]:
        return [execution for execution, found in self.compared.items() if not found.agrees]

    @property
    def by_label(self) -> dict[str, Comparison]:
        return {execution.label: found for execution, found in self.compared.items()}

    @property
    def wrong(self) -> Array:
        return np.asarray(np.logical_or.reduce([each.wrong for each in self.compared.values()]))

    @property
    def outside(self) -> Array:
        return np.unique(np.concatenate([each.outside for each in self.compared.values()]))


@dataclass
class Score:
    sheets: list[OutputComparison]
    # The trials that leave the interpreter's bounds, and those that only leave the likely ones.
    departures: dict[Execution, Outcome] = field(default_factory=dict)
    strays: dict[Execution, Outcome] = field(default_factory=dict)

    @property
    def failed(self) -> list[Execution]:
        return list(dict.fromkeys(execution for sheet in self.sheets for execution in sheet.failed))


def score(plan_run: PlanRun) -> Score:
    sheets = _sheets(plan_run)
    if _widen_samples(plan_run, sheets):
        sheets = _sheets(plan_run)
    if _complete_samples(plan_run):
        sheets = _sheets(plan_run)
    for sheet in sheets:
        if sheet.output.is_guess and sheet.failed:
            sheet.output = allow_for_rounding(sheet.output, sheet.failed, plan_run)
            sheet.compared = _compared(sheet.output, plan_run)
        _note_unwritten(sheet, plan_run)

    found = Score(sheets)
    for execution in plan_run.executions:
        if not execution.reference:
            continue
        if disputed(execution.reference.outcome, execution.outcome):
            found.departures[execution] = execution.reference.outcome
        elif _is_unvouched(execution, sheets) and (
            likely := narrowed(execution.reference, execution.outcome)
        ):
            found.strays[execution] = likely
    for execution, bounds in (found.departures | found.strays).items():
        found.sheets += _departure_sheets(execution, bounds, sheets)
    return found


def _is_unvouched(execution: Execution, sheets: list[OutputComparison]) -> bool:
    """Nothing but the interpreter's bounds says how near some output has to be."""
    has_failed = any(execution in sheet.failed for sheet in sheets)
    return not has_failed and any(s.output.is_guess or not s.output.source for s in sheets)


def _sheets(plan_run: PlanRun) -> list[OutputComparison]:
    return [
        OutputComparison(output, _compared(output, plan_run)) for output in plan_run.plan.outputs
    ]


def _compared(output: Output, plan_run: PlanRun) -> dict[Execution, Comparison]:
    raw: dict[Execution, Comparison] = {}
    for execution in plan_run.executions:
        buffer = execution.bytes_of(output)
        # Jobs mostly return the same bytes, and those need looking at only once.
        alike = next((found for found in raw.values() if found.buffer == buffer), None)
        raw[execution] = alike or compare(output, buffer)
    return {
        execution: _adjusted(output, execution, found, plan_run) for execution, found in raw.items()
    }


def _adjusted(
    output: Output, execution: Execution, found: Comparison, plan_run: PlanRun
) -> Comparison:
    if not found.wrong.any():
        return found
    if execution.is_interpreted:
        return replace(found, wrong=found.wrong & _surely_wrong(output, execution, plan_run))
    if output.slack is None or execution.job.path not in (PathName.HARDWARE, PathName.PER_ELEMENT):
        return found
    slack = np.broadcast_to(output.slack, output.expected.shape)
    loosely = compare(replace(output, tolerance=slack), found.buffer)
    if count := int((found.wrong & ~loosely.wrong).sum()):
        text = (
            f"{execution.label}: {count:,} sums of small integers are off by far less than one term"
        )
        plan_run.note(Finding(rule="inexact-matrix-unit", level=Level.NOTE, message=text))
    return loosely


def _surely_wrong(output: Output, execution: Execution, plan_run: PlanRun) -> Array:
    """The interpreter's is one legal result of many. It counts only if no device gave another."""
    stored = stored_in(output, execution.outcome, execution.index_of(output))
    is_sampled, is_alone = (
        execution.outcome.sampled is not None,
        not plan_run.device_runs_of(execution),
    )
    counts = stored.is_written if is_sampled else np.ones_like(stored.is_written)
    if is_sampled or not is_alone:
        counts = counts & np.isfinite(stored.bounds)
    if counts.ndim == 3:
        counts = counts.any(axis=2)
    if is_alone:
        return counts
    tolerance = stored.bounds + (0 if output.tolerance is None else output.tolerance)
    return np.asarray(
        counts & compare(replace(output, tolerance=tolerance), execution.bytes_of(output)).wrong
    )


def _widen_samples(plan_run: PlanRun, sheets: list[OutputComparison]) -> bool:
    """Interprets the workgroups that wrote a disputed element too."""
    has_widened = False
    for execution in (
        t for t in plan_run.executions if t.is_interpreted and t.outcome.sampled is not None
    ):
        others = [other for other in plan_run.executions if other.reference is execution]
        seeking = {}
        for sheet in (sheet for sheet in sheets if sheet.output.is_typed and others):
            if execution in sheet.failed:  # the sample has a wrong element already
                continue
            output, index = sheet.output, execution.index_of(sheet.output)
            masks = [sheet.compared[other].wrong for other in others]
            offsets = offsets_of(output)[np.logical_or.reduce(masks)].ravel()
            if offsets.size:
                seeking[index] = offsets[:: -(-offsets.size // SOUGHT)]
        if seeking:
            execution.outcome = interpretation.again(execution, seeking=seeking).outcome
            plan_run.note(*execution.outcome.findings)
            has_widened = True
    return has_widened


def _complete_samples(plan_run: PlanRun) -> bool:
    """A workgroup outside the sample may race with one inside, which would look like the driver."""
    has_grown = False
    for execution in (t for t in plan_run.executions if t.is_interpreted and t.outcome.sampled):
        is_in_reach = prod(execution.dispatch.groups) <= MAX_SAMPLES * (
            execution.outcome.sampled or 0
        )
        is_disputed = (
            disputed(execution.outcome, t.outcome) for t in plan_run.device_runs_of(execution)
        )
        if is_in_reach and not plan_run.errors and any(is_disputed):
            execution.outcome = interpretation.again(execution, workgroups="all").outcome
            plan_run.note(*execution.outcome.findings)
            has_grown = True
    return has_grown


def _note_unwritten(sheet: OutputComparison, plan_run: PlanRun) -> None:
    output = sheet.output
    for execution in (t for t in sheet.compared if t.is_interpreted and t.outcome.sampled is None):
        if plan_run.errors or (output.source and sheet.compared[execution].agrees):
            continue
        if not output.is_typed or (output.initial and not output.source):
            continue
        missed = ~stored_in(output, execution.outcome, execution.index_of(output)).is_written
        missed = missed.any(axis=2) if missed.ndim == 3 else missed
        missed &= sheet.compared[execution].wrong | (not output.source)
        if count := int(missed.sum()):
            first = tuple(np.argwhere(missed)[0].tolist())
            name = output.name or "the output"
            text = f"nothing stores to {count:,} elements of {name}, the first at {first}"
            plan_run.note(
                Finding(rule="unwritten-output", message=text, file=execution.dispatch.source)
            )


def _departure_sheets(
    execution: Execution, bounds: Outcome, sheets: list[OutputComparison]
) -> list[OutputComparison]:
    """For the outputs in which no reference shows that the device has left the bounds."""
    made, offsets = [], disputed(bounds, execution.outcome)
    for sheet in (sheet for sheet in sheets if execution not in sheet.failed):
        index = execution.index_of(sheet.output)
        at = offsets.get(index, np.arange(0))
        if not (at := at[at < sheet.output.size]).size:
            continue
        output = yardstick(sheet.output, bounds, index, int(at[0]))
        positions, at = positions_of(output), at // output.component.dtype.itemsize
        wrong, outside = (
            np.isin(positions, at),
            np.setdiff1d(at[at < output.placement.size], positions),
        )
        found = Comparison(
            execution.bytes_of(output), wrong.any(axis=2) if wrong.ndim == 3 else wrong, outside
        )
        made.append(OutputComparison(output, {execution: found}))
    return made
