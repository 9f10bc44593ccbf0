"""Follows an input of a captured dispatch back to the command that produced it.

The capture's log says which earlier commands could have written a byte. A dispatch among them is
interpreted, to see whether it really stored there. If it did, its own computation is shown, and
one of its inputs is followed in turn: a NaN or an infinity if there is one, or else the largest.
"""

import dataclasses
import shlex
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coopcheck.base.components import COMPONENTS
from coopcheck.capture.kind import Captured, case_of_entry
from coopcheck.capture.producers import Producer, producer_of
from coopcheck.capture.records import IndexEntry
from coopcheck.checking.executions import Execution
from coopcheck.engines.vulkan.session import Session
from coopcheck.explain.derivation import derivation
from coopcheck.explain.lineage import SIZES, Lineage
from coopcheck.model.jobs import Plan
from coopcheck.model.outcome import Written
from coopcheck.runner.pipeline import examine

DISPATCHES_FOLLOWED = 2
DISPATCHES_FOLLOWED_FOR_NAN = 50  # or for an infinity, whose source is what matters
INPUTS_TRACED = 6


class _Computation(NamedTuple):
    """How an earlier dispatch computed a value."""

    plan: Plan
    execution: Execution
    lineage: Lineage


def upstream(
    captured: Captured, session: Session, seed: int, execution: Execution, lineage: Lineage
) -> Iterator[str]:
    folder, entry = Path(captured.folder), captured.entry
    for depth in count():
        computed = []
        for index, load in enumerate(_telling_loads(lineage)):
            if index == 0:
                yield ""
            producer, computation = _producer(folder, entry, session, seed, lineage, load)
            if not producer:
                yield "This capture has no record of where the inputs came from."
                return
            name, value = _element_named(execution, lineage, load), lineage.trace.value(load)
            way = "".join(f", through {copy}" for copy in producer.copies)
            yield f"{name} = {value:.9g} comes from {producer.writer}{way}."
            if producer.entry and computation:
                computed.append((value, producer.entry, computation))
        if not computed:
            return
        value, entry, (plan, execution, lineage) = computed[0]
        name = _element_named(execution, lineage, lineage.store)
        if depth >= (DISPATCHES_FOLLOWED if np.isfinite(value) else DISPATCHES_FOLLOWED_FOR_NAN):
            buffer, _, element = name.removesuffix("]").rpartition("[")
            command = ["coopcheck", "why", str(folder), entry.id, "--at", f"{buffer}:{element}"]
            yield f"To go further back: {shlex.join(command)}"
            return
        yield from ("", f"In {entry.id}:", *derivation(plan, execution, lineage, name))


def _producer(
    folder: Path, entry: IndexEntry, session: Session, seed: int, lineage: Lineage, load: int
) -> tuple[Producer | None, _Computation | None]:
    """Where a loaded value came from; and how it was computed, if a dispatch stored it."""
    place = int(lineage.trace.buffer[load]), int(lineage.trace.offset[load])
    excluded: set[int] = set()
    while (producer := producer_of(folder, entry, *place, excluded)) and producer.entry:
        found = examine(case_of_entry(folder, producer.entry), seed, session)
        execution = next((each for each in found.executions if each.is_interpreted), None)
        if not (found.plan and execution):
            return dataclasses.replace(
                producer, writer=f"{producer.writer} or an earlier command"
            ), None
        stores = execution.outcome.written.get(producer.buffer, ())
        if any(_covers(each, producer.offset) for each in stores):
            stored = Lineage.of(execution, producer.buffer, producer.offset)
            return producer, _Computation(found.plan, execution, stored) if stored else None
        excluded.add(producer.entry.number)
    return producer, None


def _telling_loads(lineage: Lineage) -> list[int]:
    """One load from each buffer: a NaN or an infinity, or else the largest. The worst is first."""
    trace, nodes = lineage.trace, lineage.nodes

    def weight(node: int) -> float:
        value = trace.value(node)
        return float(np.nan_to_num(abs(value), nan=np.inf)) if isinstance(value, float) else 0

    buffers = np.unique(trace.buffer[nodes][~trace.is_store[nodes]])
    loads = [max(lineage.loads(b).tolist(), key=weight) for b in buffers[buffers >= 0].tolist()]
    return sorted(loads, key=weight, reverse=True)[:INPUTS_TRACED]


def _element_named(execution: Execution, lineage: Lineage, node: int) -> str:
    trace = lineage.trace
    element = int(trace.offset[node]) // int(SIZES[trace.type[node]])
    return f"{execution.dispatch.regions[trace.buffer[node]].name}[{element}]"


def _covers(written: Written, offset: int) -> bool:
    size = COMPONENTS[written.type].dtype.itemsize
    return bool(((written.offsets <= offset) & (offset < written.offsets + size)).any())
