"""What a capture says beyond its verdicts: how the program ended, and where a NaN began."""

import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from coopcheck.capture.index import Index, read_index
from coopcheck.capture.records import Ending, IndexEntry, InFlight
from coopcheck.capture.store import Store
from coopcheck.model.finding import Finding
from coopcheck.model.result import Result

_SPELT = {"nan": "NaN", "inf": "infinity", "-inf": "negative infinity"}


def lines(folder: Path, results: Sequence[Result]) -> list[str]:
    index = read_index(folder)
    return [*how_it_ended(folder, index), *_origins(index, results)]


def ended_in_vulkan(ending: Ending) -> bool:
    """The program did not end by itself, and the driver was at work."""
    was_busy = bool(ending.in_flight or ending.compiling)
    return ending.is_device_lost or (was_busy and bool(ending.status or ending.was_stopped))


def how_it_ended(folder: Path, index: Index) -> Iterator[str]:
    if not (ending := index.ending):
        yield "The capture has no end: coopcheck was killed while it recorded, or the index is cut."
        return
    yield f"{index.header.program} {status_of(ending)}."
    if ending.cut_short:
        yield f"Later dispatches were NOT recorded: {ending.cut_short}."
    if ending.is_device_lost:
        yield "It lost the device."
    yield from map(_in_flight, ending.in_flight)
    for each in ending.compiling:
        where = f" Its SPIR-V is in {Store(folder).path(each.spirv)}" if each.spirv else ""
        yield f"In flight: the driver was compiling {each.name}.{where}"


def status_of(ending: Ending) -> str:
    if ending.status >= 0:
        status = f"{ending.status:#x}" if ending.status > 255 else ending.status
        return f"{'was stopped, and ' * ending.was_stopped}exited with status {status}"
    number = -ending.status
    meaning = f" ({signal.strsignal(number)})" if number in signal.valid_signals() else ""
    return f"was {'stopped' if ending.was_stopped else 'ended'} by signal {number}{meaning.lower()}"


def _in_flight(flight: InFlight) -> str:
    names = ", ".join(flight.names) + f", in process {flight.process}" * bool(flight.process)
    if flight.started:
        return f"In flight: dispatch {flight.first}, {names}."
    if flight.first == flight.last:
        return f"In flight, or waiting to start: dispatch {flight.first}, {names}."
    span = f"{flight.first}-{flight.last}"
    return f"In flight: one of the dispatches {span} ({names}). --range {span} tells which."


def _origins(index: Index, results: Sequence[Result]) -> Iterator[str]:
    """The first infinity, unless a NaN comes before it; and the first NaN."""
    causes = {result.id: _cause(result) for result in results}
    has_infinity = False
    for entry in index.entries.values():
        found, cause = entry.non_finite, causes.get(entry.id)
        is_nan = bool(found and found.value == "nan")
        # -inf is what a mask is made of, so it counts only where arithmetic made it.
        is_made = found and found.value != "-inf" and not found.inputs_had_such
        if is_nan or ((cause or is_made) and not has_infinity):
            yield from _origin(entry, cause, index.header.is_selection)
            has_infinity = True
        if is_nan:
            return


def _cause(result: Result) -> Finding | None:
    return next((each for each in result.findings if each.rule in ("non-finite", "overflow")), None)


def _origin(entry: IndexEntry, cause: Finding | None, is_selection: bool) -> Iterator[str]:
    found, what = entry.non_finite, f"dispatch {entry.number}, {entry.pipeline}"
    if not found:
        yield f"The first NaN or infinity is made in {what}."
    else:
        value = _SPELT[found.value]
        where = f"{found.count:,} in {found.buffer}, from element {found.element:,}"
        if cause or not found.inputs_had_such:
            yield f"The first {value} is made by {what}, from inputs that have none: {where}."
        else:
            yield f"The first {value} that was recorded comes out of {what}: {where}."
            yield "  Its inputs hold some already. " + (
                f"--range 0-{entry.number} records every dispatch that could have made them."
                if is_selection
                else "No dispatch wrote those: they were uploaded, or never set."
            )
    yield from (f"  {line}" for line in str(cause or "").splitlines())
