"""Finds the first place where two matched runs part, and describes it.

A pair of outputs that differs by more than its allowance is not yet a divergence. Scratch data,
partial sums and padding differ between healthy runs, and what is computed from them does not. So a
divergence is the first wrong pair from which its consumers do not recover.
"""

from collections.abc import Iterator

import numpy as np

from coopcheck.compare import patterns
from coopcheck.compare.comparison import (
    Difference,
    Divergence,
    WrongElement,
)
from coopcheck.compare.differences import displacement, ports_in_common
from coopcheck.compare.matching import Matching, has_same_shader
from coopcheck.compare.pairs import MAX_DEPTH, OutputPair
from coopcheck.compare.replay import explained, explained_by_producer
from coopcheck.compare.steps import Port, StepOutput
from coopcheck.compare.values import aligned, element_errors

SHOWN_ELEMENTS = 8


def _next_pairs(matching: Matching, pair: OutputPair) -> set[OutputPair]:
    """The nearest pairs that are computed from this one in the new run, or else in the old."""
    found: set[OutputPair] = set()
    for outputs in ({pair.new}, {pair.old}):
        for _ in range(MAX_DEPTH):
            steps = {step for each in outputs for step in each.consumers}
            later = {output for step in steps for output in step.outputs if output.count}
            found.update(filter(None, map(matching.pair_of, later)))
            outputs = {each for each in later if not matching.pair_of(each)}
        if found:
            break
    return found


def lasting_pairs(matching: Matching) -> set[OutputPair]:
    """The wrong pairs from which their consumers do not recover."""
    lasting: set[OutputPair] = set()
    leads_to_lasting: set[OutputPair] = set()  # also through values that only lie elsewhere
    for pair in reversed(matching.pairs):
        if pair.agrees:
            continue
        following = _next_pairs(matching, pair)
        is_like_for_like = pair.has_one_name and pair.old.capacity == pair.new.capacity
        if pair.is_wrong:
            # A sum with much larger values can dilute a fault until it looks like rounding. So
            # where one shader gives two results, it is enough that they still show one step on.
            is_lasting = (
                not following
                or not following.isdisjoint(leads_to_lasting)
                or (is_like_for_like and any(_shows_more_error(each) for each in following))
            )
        else:
            # Nothing shows in which order the host reads a result. But one shader keeps its order,
            # unless atomics decide it, and then a second run of the same dispatch differs too.
            is_lasting = (
                not following
                and is_like_for_like
                and pair.placement == "permuted"
                and not _is_same_work(pair)
                and all(each.agrees for each in _pairs_of(matching, pair.new.step.producers, pair))
            )
        if is_lasting:
            lasting.add(pair)
        if is_lasting or not following.isdisjoint(leads_to_lasting):
            leads_to_lasting.add(pair)
    return lasting


def _shows_more_error(pair: OutputPair) -> bool:
    return pair.is_wrong or pair.error > max(pair.allowed / 3, 2 * pair.inherited)


def _pairs_of(matching: Matching, outputs: set[StepOutput], before: OutputPair) -> list[OutputPair]:
    found = filter(None, map(matching.pair_of, outputs))
    earlier = (each for each in found if each.new.index < before.new.index)
    return sorted(earlier, key=lambda each: each.new.index)


def _is_same_work(pair: OutputPair) -> bool:
    old, new = pair.old.step.record, pair.new.step.record
    assert old and new
    # Only the members count, since addresses and padding differ from run to run.
    words = [slice(2 * member.place, 2 * member.place + 8) for member in pair.new.step.shader.push]
    is_same_call = old.groups == new.groups and all(old.push[at] == new.push[at] for at in words)
    return is_same_call and has_same_shader(pair.old.step, pair.new.step)


def located(matching: Matching, pair: OutputPair) -> tuple[OutputPair, Divergence]:
    """The pair at which a lasting difference begins."""
    pair = _origin(matching, pair)
    divergence = _described(matching, pair)
    # If the dispatch works with its old input, it does not expect the layout that it was given.
    cause = divergence.differences[0]
    if cause.kind == "input" and cause.is_proven:
        for earlier in _pairs_of(matching, pair.new.step.producers, before=pair):
            if not earlier.agrees:
                return located(matching, earlier)
    return pair, divergence


def _origin(matching: Matching, pair: OutputPair) -> OutputPair:
    """Goes back from a dispatch that did what it always does, to one that gave it wrong input."""
    while _is_same_work(pair) or pair.placement != "same":
        if not (earlier := next(_suspects(matching, pair), None)):
            break
        pair = earlier
    return pair


def _suspects(matching: Matching, pair: OutputPair) -> Iterator[OutputPair]:
    has_moved = any(displacement(*ports) for ports in ports_in_common(pair))
    for old, new in ports_in_common(pair):
        unpaired = [each for each in new.producers if not matching.pair_of(each)]
        for earlier in _pairs_of(matching, old.producers, before=pair):
            # The new run takes a further step with values that were right until then.
            further = [each for each in unpaired if earlier.new in each.step.producers]
            for output in sorted(further, key=lambda each: each.index):
                if not (extra := matching.compared(earlier.old, output)).agrees:
                    yield extra
            # The right values were put where this dispatch does not look for them.
            is_displaced = displacement(earlier.old.port, earlier.new.port) and not has_moved
            if earlier.placement != "same" or (
                is_displaced and not further and _share_memory(earlier.old.port, old)
            ):
                yield earlier


def _share_memory(first: Port, second: Port) -> bool:
    return bool(first.span and second.span and first.span.allocation == second.span.allocation)


def _described(matching: Matching, pair: OutputPair) -> Divergence:
    old, new = matching.values_of(pair.old, pair.new)
    alignment = aligned(old, new)
    errors, error = element_errors(alignment.old, alignment.new, old.is_float and new.is_float)
    is_wrong = errors > min(2 * pair.allowed, errors.max(initial=0) / 2)
    culprit = pair.new.step
    if pair.agrees:  # Its binding lies in the wrong place.
        assert pair.old.port.span and pair.new.port.span
        starts = (
            f"from byte {s.start:,} of its memory" for s in (pair.old.port.span, pair.new.port.span)
        )
        what = f"the range of {pair.new.port.name}"
        differences = [Difference(kind="range", what=what, old=next(starts), new=next(starts))]
        pattern = ["The values are right, but the next dispatch reads them from elsewhere."]
        is_wrong[:] = False
    else:
        differences = explained(matching, pair, alignment, is_wrong)
        pattern = list(patterns.described(alignment, is_wrong, new, pair.placement))
        is_open = not differences[0].is_proven or differences[0].kind == "input"
        if is_open and (found := explained_by_producer(matching, pair, alignment, is_wrong)):
            culprit, differences = found[0], [found[1]]
            pattern.append(
                f"These are the results of {pair.new.step.entry.id}, which is fed by the faulty "
                "dispatch. The old run does both in one."
            )
    first_wrong = (
        WrongElement(
            int(alignment.indices[at]), f"{alignment.old[at]:.9g}", f"{alignment.new[at]:.9g}"
        )
        for at in np.flatnonzero(is_wrong)[:SHOWN_ELEMENTS]
    )
    return Divergence(
        old=pair.old.step.entry.id,
        new=culprit.entry.id,
        output=pair.new.port.name,
        error=error,
        allowed=pair.allowed,
        input_error=pair.inherited,
        differences=tuple(differences),
        elements=is_wrong.size,
        wrong=int(is_wrong.sum()),
        pattern=tuple(pattern),
        first_wrong=tuple(first_wrong),
        unpaired_in_old=dispatch_ids(matching.unpaired_ancestors(pair.old.step)),
        unpaired_in_new=dispatch_ids(matching.unpaired_ancestors(pair.new.step)),
    )


def dispatch_ids(outputs: set[StepOutput]) -> tuple[str, ...]:
    steps = sorted({output.step for output in outputs}, key=lambda step: step.index)
    return tuple(step.entry.id for step in steps)
