"""Compares each trial's outputs: with their references, and with the interpreter's bounds."""

from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from harness.base.components import Array
from harness.base.verdict import PathName
from harness.check import interpretation
from harness.check.bounds import disputed, offsets_of, positions_of, stored_in, yardstick
from harness.check.hearing import Hearing, Trial
from harness.check.plausibility import narrowed
from harness.check.rounding import allow_for_rounding
from harness.model.buffers import Output
from harness.model.finding import Finding, Level
from harness.model.outcome import Outcome
from harness.numerics.compare import Comparison, compare

SOUGHT = 8  # wrong elements whose workgroups a sample is made to include
MAX_SAMPLES = 200  # a dispatch of so many samples is still run whole, before a driver is blamed
TWINS_DIFFER = 2.0**-5  # relative; more than this between a twin and its original is looked into


@dataclass(eq=False)
class Sheet:
    """One output, what it should hold, and how each trial did."""

    output: Output
    compared: dict[Trial, Comparison]

    @property
    def failed(self) -> list[Trial]:
        return [trial for trial, found in self.compared.items() if not found.agrees]

    @property
    def by_label(self) -> dict[str, Comparison]:
        return {trial.label: found for trial, found in self.compared.items()}

    @property
    def wrong(self) -> Array:
        return np.asarray(np.logical_or.reduce([each.wrong for each in self.compared.values()]))

    @property
    def outside(self) -> Array:
        return np.unique(np.concatenate([each.outside for each in self.compared.values()]))


@dataclass
class Score:
    sheets: list[Sheet]
    # The trials that leave the interpreter's bounds, and those that only leave the likely ones.
    departures: dict[Trial, Outcome] = field(default_factory=dict)
    strays: dict[Trial, Outcome] = field(default_factory=dict)

    @property
    def failed(self) -> list[Trial]:
        return list(dict.fromkeys(trial for sheet in self.sheets for trial in sheet.failed))


def score(hearing: Hearing) -> Score:
    sheets = _sheets(hearing)
    if _widen_samples(hearing, sheets):
        sheets = _sheets(hearing)
    if _complete_samples(hearing):
        sheets = _sheets(hearing)
    for sheet in sheets:
        if sheet.output.is_guess and sheet.failed:
            sheet.output = allow_for_rounding(sheet.output, sheet.failed, hearing)
            sheet.compared = _compared(sheet.output, hearing)
        _excuse_twin(sheet)
        _note_unwritten(sheet, hearing)

    found = Score(sheets)
    for trial in hearing.trials:
        if trial.is_twin or not trial.reference:
            continue
        if disputed(trial.reference.outcome, trial.outcome):
            found.departures[trial] = trial.reference.outcome
        elif _is_unvouched(trial, sheets) and (likely := narrowed(trial.reference, trial.outcome)):
            found.strays[trial] = likely
    for trial, bounds in (found.departures | found.strays).items():
        found.sheets += _departure_sheets(trial, bounds, sheets)
    return found


def _is_unvouched(trial: Trial, sheets: list[Sheet]) -> bool:
    """Nothing but the interpreter's bounds says how near some output has to be."""
    has_failed = any(trial in sheet.failed for sheet in sheets)
    return not has_failed and any(s.output.is_guess or not s.output.source for s in sheets)


def _sheets(hearing: Hearing) -> list[Sheet]:
    return [Sheet(output, _compared(output, hearing)) for output in hearing.plan.outputs]


def _compared(output: Output, hearing: Hearing) -> dict[Trial, Comparison]:
    raw: dict[Trial, Comparison] = {}
    for trial in hearing.trials:
        buffer = trial.bytes_of(output)
        # Jobs mostly return the same bytes, and those need looking at only once.
        alike = next((found for found in raw.values() if found.buffer == buffer), None)
        raw[trial] = alike or compare(output, buffer)
    return {trial: _adjusted(output, trial, found, hearing) for trial, found in raw.items()}


def _adjusted(output: Output, trial: Trial, found: Comparison, hearing: Hearing) -> Comparison:
    if not found.wrong.any():
        return found
    if trial.is_interpreted:
        return replace(found, wrong=found.wrong & _surely_wrong(output, trial, hearing))
    if output.slack is None or trial.job.path not in (PathName.HARDWARE, PathName.PER_ELEMENT):
        return found
    slack = np.broadcast_to(output.slack, output.expected.shape)
    loosely = compare(replace(output, tolerance=slack), found.buffer)
    if count := int((found.wrong & ~loosely.wrong).sum()):
        text = f"{trial.label}: {count:,} sums of small integers are off by far less than one term"
        hearing.note(Finding(rule="inexact-matrix-unit", level=Level.NOTE, message=text))
    return loosely


def _surely_wrong(output: Output, trial: Trial, hearing: Hearing) -> Array:
    """The interpreter's is one legal result of many. It counts only if no device gave another."""
    stored = stored_in(output, trial.outcome, trial.index_of(output))
    is_sampled, is_alone = trial.outcome.sampled is not None, not hearing.witnesses_of(trial)
    counts = stored.is_written if is_sampled else np.ones_like(stored.is_written)
    if is_sampled or not is_alone:
        counts = counts & np.isfinite(stored.bounds)
    if counts.ndim == 3:
        counts = counts.any(axis=2)
    if is_alone:
        return counts
    tolerance = stored.bounds + (0 if output.tolerance is None else output.tolerance)
    return np.asarray(
        counts & compare(replace(output, tolerance=tolerance), trial.bytes_of(output)).wrong
    )


def _widen_samples(hearing: Hearing, sheets: list[Sheet]) -> bool:
    """Interprets the workgroups that wrote a disputed element too."""
    has_widened = False
    for trial in (t for t in hearing.trials if t.is_interpreted and t.outcome.sampled is not None):
        others = [other for other in hearing.trials if other.reference is trial]
        seeking = {}
        for sheet in (sheet for sheet in sheets if sheet.output.is_typed and others):
            if trial in sheet.failed:  # the sample has a wrong element already
                continue
            output, index = sheet.output, trial.index_of(sheet.output)
            masks = [sheet.compared[other].wrong for other in others]
            masks += [_apart(output, *others)] if len(others) == 2 and not output.source else []
            offsets = offsets_of(output)[np.logical_or.reduce(masks)].ravel()
            if offsets.size:
                seeking[index] = offsets[:: -(-offsets.size // SOUGHT)]
        if seeking:
            trial.outcome = interpretation.again(trial, seeking=seeking).outcome
            hearing.note(*trial.outcome.findings)
            has_widened = True
    return has_widened


def _complete_samples(hearing: Hearing) -> bool:
    """A workgroup outside the sample may race with one inside, which would look like the driver."""
    has_grown = False
    for trial in (t for t in hearing.trials if t.is_interpreted and t.outcome.sampled):
        is_in_reach = prod(trial.dispatch.groups) <= MAX_SAMPLES * (trial.outcome.sampled or 0)
        is_disputed = (disputed(trial.outcome, t.outcome) for t in hearing.witnesses_of(trial))
        if is_in_reach and not hearing.errors and any(is_disputed):
            trial.outcome = interpretation.again(trial, workgroups="all").outcome
            hearing.note(*trial.outcome.findings)
            has_grown = True
    return has_grown


def _apart(output: Output, one: Trial, other: Trial) -> Array:
    with np.errstate(invalid="ignore"):
        a, b = (output.read(each.bytes_of(output)).astype(np.float64) for each in (one, other))
    return ~np.isclose(a, b, TWINS_DIFFER * output.component.is_float, equal_nan=True)


def _excuse_twin(sheet: Sheet) -> None:
    """A twin only screens: where nothing else finds a fault, the twin itself went wrong."""
    if all(trial.is_twin for trial in sheet.failed) and len(sheet.compared) > 1:
        sheet.compared = {t: found for t, found in sheet.compared.items() if found.agrees}


def _note_unwritten(sheet: Sheet, hearing: Hearing) -> None:
    output = sheet.output
    for trial in (t for t in sheet.compared if t.is_interpreted and t.outcome.sampled is None):
        if hearing.errors or (output.source and sheet.compared[trial].agrees):
            continue
        if not output.is_typed or (output.initial and not output.source):
            continue
        missed = ~stored_in(output, trial.outcome, trial.index_of(output)).is_written
        missed = missed.any(axis=2) if missed.ndim == 3 else missed
        missed &= sheet.compared[trial].wrong | (not output.source)
        if count := int(missed.sum()):
            first = tuple(np.argwhere(missed)[0].tolist())
            name = output.name or "the output"
            text = f"nothing stores to {count:,} elements of {name}, the first at {first}"
            hearing.note(Finding(rule="unwritten-output", message=text, file=trial.dispatch.source))


def _departure_sheets(trial: Trial, bounds: Outcome, sheets: list[Sheet]) -> list[Sheet]:
    """For the outputs in which no reference shows that the device has left the bounds."""
    made, offsets = [], disputed(bounds, trial.outcome)
    for sheet in (sheet for sheet in sheets if trial not in sheet.failed):
        index = trial.index_of(sheet.output)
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
            trial.bytes_of(output), wrong.any(axis=2) if wrong.ndim == 3 else wrong, outside
        )
        made.append(Sheet(output, {trial: found}))
    return made
