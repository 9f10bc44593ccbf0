"""An invocation's path as lines of text."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from coopcheck.checking.executions import Execution
from coopcheck.engines.engine import RefusalError
from coopcheck.explain.derivation import source_of
from coopcheck.explain.lineage import Lineage
from coopcheck.model.jobs import Plan
from coopcheck.why.conditions import events_leading_to, find_store
from coopcheck.why.path import PathEvent, record_path


def whole_path(plan: Plan, execution: Execution, group: int, invocation: int) -> Iterator[str]:
    """Raises RefusalError if the interpreter cannot record it."""
    path = record_path(execution, group, invocation)
    id = tuple(map(int, np.unravel_index(group, execution.dispatch.groups[::-1])[::-1]))
    yield f"The path of invocation {invocation} of workgroup {id}:"
    yield from _lines(plan, path.events)
    if not path.is_complete:
        yield f"The path goes on. Only its first {len(path.events):,} steps were recorded."


def way_to_store(plan: Plan, execution: Execution, lineage: Lineage) -> Iterator[str]:
    """The branches that led to the lineage's store, and the store with its indices."""
    invocation = int(lineage.trace.invocation[lineage.store])
    if invocation < 0:
        return
    yield ""
    try:
        path = record_path(execution, lineage.group, invocation)
    except RefusalError as error:
        yield f"The branches before the store could not be recorded: {error}"
        return
    store = find_store(path, lineage, execution.dispatch)
    if store is None:
        yield "The store could not be picked out of its invocation's path. --invocation shows that."
        return
    events = events_leading_to(path, store)
    yield "These steps led to the store:" if len(events) > 1 else "No branch guards the store:"
    yield from _lines(plan, events)


def _lines(plan: Plan, events: Iterable[PathEvent]) -> Iterator[str]:
    """Events that follow each other on one line share its heading."""
    headings: dict[object, str] = {}
    for place, own in groupby(events, key=lambda each: each.site.instruction.place):
        on_line = list(own)
        if place not in headings:
            source = source_of(on_line[0].site.instruction, plan)
            headings[place] = f"{place}: {source}".rstrip(": ")
        yield headings[place]
        yield from (f"    {each.site.describe(each.values)}" for each in on_line)
