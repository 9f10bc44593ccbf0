"""The worker's part of `coopcheck why`: interprets a case again, and follows one element back."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import replace as changed
from itertools import count
from pathlib import Path

import numpy as np

from coopcheck.base.components import COMPONENTS
from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.capture.kind import Captured, case_of_entry
from coopcheck.capture.producers import Producer, producer_of
from coopcheck.capture.records import IndexEntry
from coopcheck.checking.bounds import positions_of, yardstick
from coopcheck.checking.executions import Execution
from coopcheck.engines.vulkan.session import Announce, Session, Setup, open_session
from coopcheck.explain.derivation import derivation, element_named
from coopcheck.explain.lineage import SIZES, Lineage
from coopcheck.model.buffers import Output
from coopcheck.model.case import Case
from coopcheck.model.jobs import Plan
from coopcheck.model.outcome import Written
from coopcheck.model.result import Result
from coopcheck.runner.pipeline import examine

DISPATCHES_FOLLOWED = 2  # back through a capture
DISPATCHES_FOLLOWED_FOR_NAN = 50  # or for an infinity, whose source is what matters
INPUTS_TRACED = 6

_AT = re.compile(r"(?:(.+):)?\s*\[?([0-9]{1,12}(?:\s*,\s*[0-9]{1,12})*)\]?\s*")


@dataclass(frozen=True)
class Why:
    setup: Setup  # of the interpreter, standing in for the run's device
    seed: int
    earlier: Result | None  # None for a capture that is given as its folder
    at: str | None

    def __call__(self, announce: Announce, case: Case) -> list[str]:
        session = open_session(self.setup, announce)
        found = examine(case, self.seed, session)
        earlier = self.earlier or found.result
        executions = [execution for execution in found.executions if execution.is_interpreted]
        if not (found.plan and executions):
            reasons = "; ".join(each.reason for each in found.result.missing)
            raise NothingTestedError(
                f"{case.id} cannot be interpreted: {reasons or 'it has no shader to run'}"
            )
        failing = {each.job for each in earlier.disagreements}
        execution = max(
            executions[::-1], key=lambda t: (t.job.has_users_code, t.dispatch.label in failing)
        )
        output, position = self._place(found.plan, execution, earlier)
        index, offset = execution.index_of(output), position * output.component.dtype.itemsize
        name = element_named(found.plan, output, position)
        lines = []
        if (
            found.result.inputs_hash != earlier.inputs_hash
            or found.result.spirv_hashes[execution.label] not in earlier.spirv_hashes.values()
        ):
            lines += [
                "The shader or its data differ from those of that run."
            ] * execution.job.has_users_code
        if not (lineage := Lineage.of(execution, index, offset)):
            return [*lines, f"The interpreter saw nothing store to {name}, or could not follow it."]
        return [
            *lines,
            *derivation(found.plan, execution, lineage, name),
            *self._values(output, position, earlier),
            *self._upstream(case, session, execution, lineage),
        ]

    def _upstream(
        self, case: Case, session: Session, execution: Execution, lineage: Lineage
    ) -> Iterator[str]:
        """Follows one input of a captured dispatch back, and then one of its producer's."""
        if not isinstance(case.parameters, Captured):
            return
        folder, entry = Path(case.parameters.folder), case.parameters.entry
        for depth in count():
            loads = _telling_loads(lineage)
            producers = [(n, self._producer(folder, entry, session, lineage, n)) for n in loads]
            yield from [""] if producers else []
            for node, (producer, _) in producers:
                name = _load_named(execution, lineage, node)
                if not producer:
                    yield "This capture has no record of where the inputs came from."
                    return
                way = "".join(f", through {copy}" for copy in producer.copies)
                yield f"{name} = {lineage.trace.value(node):.9g} comes from {producer.writer}{way}."
            produced = [(n, o, found) for n, (o, found) in producers if o and o.entry and found]
            if not produced:
                return
            node, producer, (plan, earlier, earlier_lineage) = produced[0]
            assert producer.entry
            name = _load_named(earlier, earlier_lineage, earlier_lineage.store)
            is_finite = np.isfinite(lineage.trace.value(node))
            if depth >= (DISPATCHES_FOLLOWED if is_finite else DISPATCHES_FOLLOWED_FOR_NAN):
                at = name.removesuffix("]").rpartition("[")
                command = [
                    "coopcheck",
                    "why",
                    str(folder),
                    producer.entry.id,
                    "--at",
                    f"{at[0]}:{at[2]}",
                ]
                yield f"To go further back: {shlex.join(command)}"
                return
            entry, execution, lineage = producer.entry, earlier, earlier_lineage
            yield from ("", f"In {entry.id}:", *derivation(plan, execution, lineage, name))

    def _producer(
        self, folder: Path, entry: IndexEntry, session: Session, lineage: Lineage, load: int
    ) -> tuple[Producer | None, tuple[Plan, Execution, Lineage] | None]:
        """Where a loaded value came from; and how it was computed, if a dispatch stored it."""
        place = int(lineage.trace.buffer[load]), int(lineage.trace.offset[load])
        excluded: set[int] = set()
        while (producer := producer_of(folder, entry, *place, excluded)) and producer.entry:
            found = examine(case_of_entry(folder, producer.entry), self.seed, session)
            execution = next((each for each in found.executions if each.is_interpreted), None)
            if not (found.plan and execution):
                return changed(producer, writer=f"{producer.writer} or an earlier command"), None
            stores = execution.outcome.written.get(producer.buffer, ())
            if any(_covers(each, producer.offset) for each in stores):
                stored = Lineage.of(execution, producer.buffer, producer.offset)
                return producer, (found.plan, execution, stored) if stored else None
            excluded.add(producer.entry.number)
        return producer, None

    def _place(self, plan: Plan, execution: Execution, earlier: Result) -> tuple[Output, int]:
        """The output, and a position in its buffer."""
        name, indices = self._asked() if self.at else self._first_wrong(earlier)
        outputs = {each.name: each for each in plan.outputs}
        if name and name not in outputs:
            raise BadInputError(
                f"--at {self.at}: the outputs are {', '.join(outputs) or 'unnamed'}"
            )
        output = outputs[name] if name else plan.output
        if not output.is_typed:
            output = yardstick(output, execution.outcome, execution.index_of(output), 0)
        positions = positions_of(output)
        if len(indices) == 1:  # as in the report's column `index`
            position = indices[0] + (0 if output.name else output.placement.offset)
            if position < output.placement.size:
                return output, position
        shapes = [
            t.shape for t in (plan.meaning.tensors if plan.meaning else ()) if t.name == output.name
        ]
        for shape in (*shapes, positions.shape[:2]):
            if len(shape) == len(indices) and all(np.less(indices, shape)):
                return output, int(positions.reshape(*shape, -1)[tuple(indices)][0])
        raise BadInputError(
            f"--at {self.at}: outside the output, of shape {(*shapes, positions.shape)[0]}"
        )

    def _asked(self) -> tuple[str, list[int]]:
        if not (found := _AT.fullmatch(str(self.at))):
            raise BadInputError(f"--at {self.at}: expected an index such as 17, 2,5 or y:17")
        return found[1], [int(each) for each in found[2].split(",")]

    def _first_wrong(self, earlier: Result) -> tuple[str, list[int]]:
        for disagreement in earlier.disagreements:
            for seen in disagreement.first:
                if (
                    seen.row is not None
                    and seen.column is not None
                    and seen.symptom != "wrote outside"
                ):
                    return disagreement.output, [seen.row, seen.column]
        if earlier.verdict in ("pass", "software-only"):
            raise BadInputError(f"{earlier.id} has no wrong element; name one with --at")
        return "", [0]

    def _values(self, output: Output, position: int, earlier: Result) -> list[str]:
        """What the run itself saw there, if it kept that."""
        positions = positions_of(output)
        for disagreement in (d for d in earlier.disagreements if d.output == output.name):
            for seen in disagreement.first:
                if seen.symptom != "wrote outside" and np.isin(
                    position, positions[seen.row, seen.column]
                ):
                    return [
                        "",
                        "In the run: " + ", ".join(f"{job} {v}" for job, v in seen.values.items()),
                    ]
        return []


def _telling_loads(lineage: Lineage) -> list[int]:
    """One load from each buffer: a NaN or an infinity, or else the largest. The worst is first."""
    trace, nodes = lineage.trace, lineage.nodes

    def weight(node: int) -> float:
        value = trace.value(node)
        return float(np.nan_to_num(abs(value), nan=np.inf)) if isinstance(value, float) else 0

    buffers = np.unique(trace.buffer[nodes][~trace.is_store[nodes]])
    loads = [max(lineage.loads(b).tolist(), key=weight) for b in buffers[buffers >= 0].tolist()]
    return sorted(loads, key=weight, reverse=True)[:INPUTS_TRACED]


def _load_named(execution: Execution, lineage: Lineage, node: int) -> str:
    trace = lineage.trace
    element = int(trace.offset[node]) // int(SIZES[trace.type[node]])
    return f"{execution.dispatch.regions[trace.buffer[node]].name}[{element}]"


def _covers(written: Written, offset: int) -> bool:
    size = COMPONENTS[written.type].dtype.itemsize
    return bool(((written.offsets <= offset) & (offset < written.offsets + size)).any())
