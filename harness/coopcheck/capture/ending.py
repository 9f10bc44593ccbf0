"""What a capture says beyond its verdicts: how the program ended, and where a NaN began."""

import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from coopcheck.capture.index import Index, read_index
from coopcheck.capture.origins import origins
from coopcheck.capture.records import Ending, InFlight
from coopcheck.capture.store import Store
from coopcheck.model.result import Result

_SHELLS_CRASHES = {128 + number for number in (4, 6, 7, 8, 11)}  # ILL, ABRT, BUS, FPE and SEGV


def lines(folder: Path, results: Sequence[Result]) -> list[str]:
    index = read_index(folder)
    return [*how_it_ended(folder, index), *origins(index, results)]


def has_crashed(ending: Ending) -> bool:
    """The program aborted or crashed, or a signal that we did not send ended it."""
    if ending.was_stopped:
        return False
    # A shell gives 128 plus the signal's number, and Windows the code of the exception.
    return ending.status < 0 or ending.status in _SHELLS_CRASHES or ending.status >= 0xC0000000


def ended_in_vulkan(ending: Ending) -> bool:
    """The program did not end by itself, and the driver was at work."""
    was_busy = bool(ending.in_flight or ending.compiling)
    return ending.is_device_lost or (was_busy and bool(ending.status or ending.was_stopped))


def failure_of(program: str, ending: Ending) -> str:
    """Says so if the program crashed, hung or lost its device."""
    if ending.is_device_lost:
        return f"{program} lost the device."
    if has_crashed(ending):
        return f"{program} {status_of(ending)}."
    if ended_in_vulkan(ending):
        return f"{program} {status_of(ending)} while the driver was at work."
    return ""


def how_it_ended(folder: Path, index: Index) -> Iterator[str]:
    if not (ending := index.ending):
        yield "The capture has no end: coopcheck was killed while it recorded, or the index is cut."
        return
    yield f"{index.header.program} {status_of(ending)}."
    if ending.cut_short:
        yield f"Later dispatches were NOT recorded: {ending.cut_short}."
    if ending.dropped:
        yield (
            f"To stay within --max-size, the inputs of {ending.dropped:,} of the dispatches were "
            "dropped after they had been judged."
        )
    if ending.is_device_lost:
        yield "It lost the device."
    yield from map(_in_flight, ending.in_flight)
    for each in ending.compiling:
        where = f" Its SPIR-V is in {Store(folder).path(each.spirv)}" if each.spirv else ""
        yield f"In flight: the driver was compiling {each.name}.{where}"


def status_of(ending: Ending) -> str:
    if ending.status >= 0:
        status = f"{ending.status:#x}" if ending.status > 255 else ending.status
        exited = f"exited with status {status}"
        return f"was stopped, and {exited}" if ending.was_stopped else exited
    number = -ending.status
    meaning = f" ({signal.strsignal(number)})" if number in signal.valid_signals() else ""
    return f"was {'stopped' if ending.was_stopped else 'ended'} by signal {number}{meaning.lower()}"


def _in_flight(flight: InFlight) -> str:
    names = ", ".join(flight.names)
    if flight.process:
        names += f", in process {flight.process}"
    if flight.started:
        return f"In flight: dispatch {flight.first}, {names}."
    if flight.first == flight.last:
        return f"In flight, or waiting to start: dispatch {flight.first}, {names}."
    span = f"{flight.first}-{flight.last}"
    return f"In flight: one of the dispatches {span} ({names}). --range {span} tells which."
