"""Looks for the cause of a wrong output, and for the lines behind that cause.

The explanations are tried from the most specific to the least: a known mistake in a product, packed
values in the opposite order, wrong input elements, and ignored bits. Each names the instructions
that it suspects. Last, `repair` looks for one change that makes the output right, starting there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from coopcheck.checking.bounds import positions_of, stored_in
from coopcheck.checking.executions import PlanRun
from coopcheck.checking.scoring import OutputComparison
from coopcheck.explain.causes import bits, packing, product, reads, repair
from coopcheck.explain.causes.miss import Miss
from coopcheck.explain.derivation import derivation, element_named
from coopcheck.explain.lineage import Lineage
from coopcheck.model.finding import Finding, Related
from coopcheck.model.jobs import Cause
from coopcheck.spirv.module import Instruction, Place

LINES_NAMED = 7


@dataclass(frozen=True)
class Traced:
    cause: Cause | None = None
    fields: tuple[str, ...] = ()
    finding: Finding | None = None
    derivation: tuple[str, ...] = ()


def trace_back(plan_run: PlanRun, comparison: OutputComparison, wants_cause: bool) -> Traced:
    plan, output, failing = plan_run.plan, comparison.output, comparison.failed[-1]
    execution, wrong = failing.reference or failing, comparison.compared[failing].wrong
    if not execution.is_interpreted:
        return Traced()
    miss = plan.meaning and Miss(plan_run, plan.meaning, execution, output, wrong.ravel())
    is_stored = stored_in(output, execution.outcome, execution.index_of(output)).is_written
    positions = positions_of(output)[wrong][is_stored[wrong]]
    found, lineage = Traced(), None
    if positions.size:
        offset = int(positions[0]) * output.component.dtype.itemsize
        lineage = Lineage.of(execution, execution.index_of(output), offset)
    # Undefined behaviour elsewhere leaves this element's value as plain as ever.
    is_plain = not plan_run.errors or (lineage and np.isfinite(lineage.trace.bound[lineage.store]))
    if miss and output.has_reference and is_plain and wants_cause:
        found = _explain(miss, lineage)
    if not lineage:
        return found
    name = element_named(plan, output, int(positions[0]))
    return replace(found, derivation=tuple(derivation(plan, execution, lineage, name)))


def _explain(miss: Miss, lineage: Lineage | None) -> Traced:
    cause = product.explain(miss)
    if not lineage:
        return Traced(cause)
    if not cause and (reversal := packing.reversed_order(miss, lineage)):
        return Traced(reversal[0], finding=_finding(*reversal))
    uses = reads.uses_of(miss, lineage) if miss.structure else []
    seen, fields, suspects = reads.explain(miss, uses), tuple[str, ...](), []
    if seen:
        suspects = reads.suspects(lineage, uses)
    elif not cause and (
        ignored := next(filter(None, (bits.ignored_bits(miss, u) for u in uses)), None)
    ):
        (seen, fields), suspects = bits.explain(ignored), bits.suspects(miss, ignored, lineage)
    change = repair.find(miss, lineage, [instruction for instruction, _ in suspects])
    if not change:
        return Traced(cause or seen, fields, _finding(seen, suspects) if seen else None)
    place = change.instruction.place
    fix = f"at {place}, {change.text}; every output is right then"
    cause = (
        cause
        or seen
        or Cause("one-instruction", f"one operation is wrong: {change.text}", is_replayed=False)
    )
    finding = Finding(
        rule="wrong-read" if seen else "wrong-operation", message=(seen or cause).text, fix=(fix,)
    )
    finding = finding.at(place.file, place.line, change.instruction.number, change.instruction.op)
    return Traced(structs.replace(cause, fix=fix), fields, finding)


def _finding(cause: Cause, suspects: Sequence[tuple[Instruction, str]]) -> Finding | None:
    by_place: dict[Place, tuple[Instruction, str]] = {}
    for instruction, role in suspects:
        by_place.setdefault(instruction.place, (instruction, role))
    if not by_place:
        return None
    (first, _), *others = list(by_place.values())[:LINES_NAMED]
    related = tuple(
        Related(file=e.place.file, line=e.place.line or None, instruction=e.number, message=role)
        for e, role in others
    )
    found = Finding(rule="wrong-read", message=cause.text, related=related)
    return found.at(first.place.file, first.place.line, first.number, first.op)
