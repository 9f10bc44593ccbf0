"""Proves a difference: interprets the new dispatch with the old value, and expects old results."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.base.errors import SourceError
from coopcheck.capture.assemble import assemble
from coopcheck.compare.comparison import Difference
from coopcheck.compare.differences import SuspectedCause, candidates, candidates_of_part
from coopcheck.compare.matching import FULL_PRECISION, NARROW_PRECISION, Matching
from coopcheck.compare.pairs import OutputPair
from coopcheck.compare.steps import CapturedRun, Port, RunStep, whole
from coopcheck.compare.values import Alignment, as_float64, element_errors
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.outcome import Outcome

MAX_REPLAYS = 24
SOUGHT = 8  # wrong elements whose workgroups a replay must run, if it cannot run all


def explained(
    matching: Matching, pair: OutputPair, alignment: Alignment, is_wrong: Array
) -> list[Difference]:
    """What differs between the pair's dispatches, with the likeliest cause first."""
    old, old_device = _dispatch_of(matching.old, pair.old.step)
    new, new_device = _dispatch_of(matching.new, pair.new.step)
    replay = _Replay(matching, pair, alignment, is_wrong, new_device.subgroup_size)
    found = candidates(matching, pair, old, new)
    titles = [f"{each.name} ({each.driver_info})" for each in (old_device, new_device)]
    device = Difference(kind="device", what="the device", old=titles[0], new=titles[1])
    listed = [each.difference for each in found if not each.is_guess]
    as_given = replay.gives_old_results(new)
    if as_given:
        return [replace(device, is_proven=True), *listed]
    differences = list(_tried(found, replay, new)) if as_given is not None else listed
    if titles[0] != titles[1] or not differences:
        differences.append(device)
    # Without a proof, a difference that was not ruled out is likelier than one that was.
    return sorted(differences, key=lambda each: (True, None, False).index(each.is_proven))


def explained_by_producer(
    matching: Matching, pair: OutputPair, alignment: Alignment, is_wrong: Array
) -> tuple[RunStep, Difference] | None:
    """Seeks the cause in a dispatch that feeds the new one, and that the old run has fused away.

    There are no old values for it. So it is replayed with an edit, and then so is its consumer.
    """
    old, _ = _dispatch_of(matching.old, pair.old.step)
    new, device = _dispatch_of(matching.new, pair.new.step)
    replay = _Replay(matching, pair, alignment, is_wrong, device.subgroup_size)
    trials = []
    for port in pair.new.step.inputs:
        for output in sorted(port.producers, key=lambda each: each.index):
            if (
                not matching.pair_of(output)
                and (distance := _distance(output.port, port)) is not None
            ):
                part, _ = _dispatch_of(matching.new, output.step)
                found = candidates_of_part(matching, pair.old.step, output.step, old, part)
                trials += [(port, output, distance, part, each) for each in found]
    for port, output, distance, part, (difference, edit, _) in trials[:MAX_REPLAYS]:
        source = output.port
        outcome = replay.run(edit(part), source.buffer) if edit else None
        if not outcome or outcome.sampled is not None:
            continue
        # Its results go where its consumer reads them.
        start, end = max(0, distance), min(port.size, distance + source.size)
        first = source.offset + start - distance
        buffers = list(new.buffers)
        patched = bytearray(buffers[port.buffer])
        patched[port.offset + start : port.offset + end] = outcome.buffers[source.buffer][
            first : first + end - start
        ]
        buffers[port.buffer] = bytes(patched)
        if replay.gives_old_results(replace(new, buffers=tuple(buffers))):
            return output.step, replace(difference, is_proven=True)
    return None


def _distance(written: Port, read: Port) -> int | None:
    """Where one binding starts within another. None unless they overlap in the same memory."""
    if written.span and read.span:
        if written.span.allocation != read.span.allocation:
            return None
        distance = written.span.start - read.span.start
    else:  # They were linked because their whole buffers are equal.
        distance = written.offset - read.offset
    return distance if -written.size < distance < read.size else None


def _dispatch_of(run: CapturedRun, step: RunStep) -> tuple[Dispatch, DeviceInfo]:
    assert step.entry.record
    dispatch, recording = assemble(run.store, step.entry.record, step.name)
    return dispatch, recording.device


def _tried(found: list[SuspectedCause], replay: "_Replay", new: Dispatch) -> Iterator[Difference]:
    is_explained = False
    for number, (difference, edit, is_guess) in enumerate(found):
        is_proven = None
        if edit and not is_explained and (number < MAX_REPLAYS or difference.kind == "shader"):
            is_proven = replay.gives_old_results(edit(new))
        if difference.kind == "shader" and not is_proven:
            is_proven = None  # The old shader may need other parameters too.
        is_explained |= bool(is_proven)
        if is_proven or not is_guess:
            yield replace(difference, is_proven=is_proven)


class _Replay:
    def __init__(
        self,
        matching: Matching,
        pair: OutputPair,
        alignment: Alignment,
        is_wrong: Array,
        subgroup: int,
    ) -> None:
        self._port, self._alignment, self._subgroup_size = pair.new.port, alignment, subgroup
        values = matching.values_of(pair.old, pair.new)[1]
        self._dtype, self._is_float = values.elements.dtype, values.is_float
        self._offsets = self._port.offset + alignment.indices * self._dtype.itemsize
        wrong = np.flatnonzero(is_wrong)
        self._sought = wrong[np.linspace(0, wrong.size - 1, SOUGHT).astype(int)]
        # The interpreter rounds as it likes, so it is a third shader to both.
        is_narrow = pair.old.step.shader.has_narrow_types or pair.new.step.shader.has_narrow_types
        self._allowed = max(pair.allowed, NARROW_PRECISION if is_narrow else FULL_PRECISION)

    def run(self, dispatch: Dispatch, buffer: int, sought: Array | None = None) -> Outcome | None:
        """None if the interpreter cannot run it."""
        engine = Interpreter(
            subgroup_size=dispatch.subgroup_size or self._subgroup_size,
            workgroups="sample",
            seeking={} if sought is None else {buffer: sought},
        )
        try:
            return engine.run(replace(dispatch, outputs=(buffer,)))
        except (RefusalError, SourceError):
            return None

    def gives_old_results(self, dispatch: Dispatch) -> bool | None:
        """None if the interpreter cannot run it."""
        buffer, sought = self._port.buffer, self._offsets[self._sought]
        is_inside = (sought >= 0) & (sought < len(dispatch.buffers[buffer]))
        if not (outcome := self.run(dispatch, buffer, sought[is_inside])):
            return None
        contents = np.frombuffer(outcome.buffers[buffer], np.uint8)
        elements = whole(contents[self._port.offset :], self._dtype)
        indices = self._alignment.indices
        if indices[-1] >= elements.size:
            return False
        is_judged = np.ones(indices.size, bool)
        if outcome.sampled is not None:
            before = np.frombuffer(dispatch.buffers[buffer], np.uint8)[self._port.offset :]
            bits = np.dtype(f"u{self._dtype.itemsize}")
            is_judged = whole(before, bits)[indices] != elements.view(bits)[indices]
            is_judged[self._sought] = True
        old = self._alignment.old[is_judged]
        error = element_errors(old, as_float64(elements[indices[is_judged]]), self._is_float)[1]
        observed = element_errors(old, self._alignment.new[is_judged], self._is_float)[1]
        return error <= min(self._allowed, observed / 3)
