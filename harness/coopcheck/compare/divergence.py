"""Compares two captures, and finds the first place where they part.

A pair of outputs that differs by more than its allowance is not yet a divergence. Scratch data,
partial sums and padding differ between healthy runs, and what is computed from them does not. So a
divergence is the first wrong pair from which its consumers do not recover.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from coopcheck.base.workers.phases import Phase
from coopcheck.capture.records import Device
from coopcheck.compare import patterns
from coopcheck.compare.comparison import (
    Comparison,
    Conclusion,
    Difference,
    Divergence,
    PairState,
    Point,
    RunSummary,
    WrongElement,
)
from coopcheck.compare.differences import displacement, ports_in_common
from coopcheck.compare.matching import Matching, has_same_shader
from coopcheck.compare.pairs import MAX_DEPTH, Pair
from coopcheck.compare.replay import explained, explained_by_producer
from coopcheck.compare.steps import CapturedRun, Output, Port, Step
from coopcheck.compare.values import aligned, element_errors

ENOUGH_COVERED = 0.9  # of each run's dispatches, to say that the runs agree
MAX_ALLOWANCE = 0.7  # Beyond this, unrelated values would agree.
SHOWN_ELEMENTS = 8


def compare_in_worker(announce: Callable[[Phase, str], None], folders: list[Path]) -> Comparison:
    return compare(*folders)


def compare(old_folder: Path, new_folder: Path) -> Comparison:
    matching = Matching(CapturedRun(old_folder), CapturedRun(new_folder))
    lasting = _lasting(matching)
    old, new = _summary(matching, matching.old), _summary(matching, matching.new)
    divergence = None
    if first := next((pair for pair in matching.pairs if pair in lasting), None):
        first, divergence = _located(matching, first)
        conclusion, reason = _doubt_about(matching, first, divergence) or ("diverge", "")
    else:
        conclusion, reason = _gap_in(matching, old, new) or ("agree", "")
    shown = dict.fromkeys([*matching.pairs, first] if first else matching.pairs)
    points = (
        Point(
            old=pair.old.step.entry.id,
            new=pair.new.step.entry.id,
            error=pair.error,
            allowed=pair.allowed,
            state=_state(pair, pair in lasting or pair is first),
        )
        for pair in sorted(shown, key=lambda each: each.new.index)
    )
    return Comparison(
        conclusion=conclusion,
        reason=reason,
        divergence=divergence if conclusion == "diverge" else None,
        old=old,
        new=new,
        pairs=tuple(points),
    )


def _state(pair: Pair, is_lasting: bool) -> PairState:
    if is_lasting:
        return "wrong"
    if pair.is_wrong:
        return "recovers"
    return "agrees" if pair.agrees else "rearranged"


def _next_pairs(matching: Matching, pair: Pair) -> set[Pair]:
    """The nearest pairs that are computed from this one in the new run, or else in the old."""
    found: set[Pair] = set()
    for outputs in ({pair.new}, {pair.old}):
        for _ in range(MAX_DEPTH):
            steps = {step for each in outputs for step in each.consumers}
            later = {output for step in steps for output in step.outputs if output.count}
            found.update(filter(None, map(matching.pair_of, later)))
            outputs = {each for each in later if not matching.pair_of(each)}
        if found:
            break
    return found


def _lasting(matching: Matching) -> set[Pair]:
    """The wrong pairs from which their consumers do not recover."""
    lasting: set[Pair] = set()
    leads_to_lasting: set[Pair] = set()  # also through values that only lie elsewhere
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


def _shows_more_error(pair: Pair) -> bool:
    return pair.is_wrong or pair.error > max(pair.allowed / 3, 2 * pair.inherited)


def _pairs_of(matching: Matching, outputs: set[Output], before: Pair) -> list[Pair]:
    found = filter(None, map(matching.pair_of, outputs))
    earlier = (each for each in found if each.new.index < before.new.index)
    return sorted(earlier, key=lambda each: each.new.index)


def _is_same_work(pair: Pair) -> bool:
    old, new = pair.old.step.record, pair.new.step.record
    assert old and new
    # Only the members count, since addresses and padding differ from run to run.
    words = [slice(2 * member.place, 2 * member.place + 8) for member in pair.new.step.shader.push]
    is_same_call = old.groups == new.groups and all(old.push[at] == new.push[at] for at in words)
    return is_same_call and has_same_shader(pair.old.step, pair.new.step)


def _located(matching: Matching, pair: Pair) -> tuple[Pair, Divergence]:
    """The pair at which a lasting difference begins."""
    pair = _origin(matching, pair)
    divergence = _described(matching, pair)
    # If the dispatch works with its old input, it does not expect the layout that it was given.
    cause = divergence.differences[0]
    if cause.kind == "input" and cause.is_proven:
        for earlier in _pairs_of(matching, pair.new.step.producers, before=pair):
            if not earlier.agrees:
                return _located(matching, earlier)
    return pair, divergence


def _origin(matching: Matching, pair: Pair) -> Pair:
    """Goes back from a dispatch that did what it always does, to one that gave it wrong input."""
    while _is_same_work(pair) or pair.placement != "same":
        if not (earlier := next(_suspects(matching, pair), None)):
            break
        pair = earlier
    return pair


def _suspects(matching: Matching, pair: Pair) -> Iterator[Pair]:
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


def _described(matching: Matching, pair: Pair) -> Divergence:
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
        unpaired_in_old=_ids(matching.unpaired_ancestors(pair.old.step)),
        unpaired_in_new=_ids(matching.unpaired_ancestors(pair.new.step)),
    )


def _ids(outputs: set[Output]) -> tuple[str, ...]:
    steps = sorted({output.step for output in outputs}, key=lambda step: step.index)
    return tuple(step.entry.id for step in steps)


def _doubt_about(
    matching: Matching, pair: Pair, found: Divergence
) -> tuple[Conclusion, str] | None:
    """Why the first lasting difference may be nobody's fault."""
    earlier = [each for each in matching.pairs if each.new.step.index < pair.new.step.index]
    has_agreed = any(each.new.count and not each.is_wrong for each in earlier)
    uploads = [each for each in found.differences if each.kind == "upload"]
    cause = found.differences[0]
    if uploads and (cause.kind == "upload" or not cause.is_proven):
        where = f"{found.new}: {uploads[0].what}, is {uploads[0].new} and not {uploads[0].old}"
        if not has_agreed:
            return "different-inputs", (
                f"The runs were given different inputs. They differ at {where}. "
                "Record both with the same data and the same seed."
            )
        if not pair.new.step.producers and any(each.error for each in earlier):
            return "different-inputs", (
                f"The runs agree within rounding until the host gives them different inputs, at "
                f"{where}. The host may have chosen those from earlier results, as a sampler does."
            )
    shared = matching.sources(pair.old.step) & matching.sources(pair.new.step)
    if pair.new.step.inputs and not (has_agreed or shared or cause.is_proven):
        return "different-inputs", (
            f"The runs have no input in common at {found.new}, and no result before it agrees. "
            "Record both with the same data and the same seed."
        )
    if flipped := matching.flipped & matching.unpaired_ancestors(pair.new.step):
        return "undecided", (
            f"The runs agree within rounding until {_ids(flipped)[0]}, whose integer results "
            "differ. Rounding may have decided those, as in a sort, so what follows cannot be "
            "compared."
        )
    return None


def _gap_in(matching: Matching, old: RunSummary, new: RunSummary) -> tuple[Conclusion, str] | None:
    """Why the runs cannot be said to agree, although nothing shows that they part."""
    for name, summary, run in (("old", old, matching.old), ("new", new, matching.new)):
        if summary.recorded < summary.dispatches or not run.index.ending:
            return "too-little-in-common", (
                f"The {name} capture is incomplete: it has the contents of {summary.recorded:,} of "
                f"{summary.dispatches:,} dispatches. Record every dispatch, with a --max-size "
                "that holds them all."
            )
    for name, summary, run in (("old", old, matching.old), ("new", new, matching.new)):
        if not summary.matched or summary.covered < ENOUGH_COVERED * summary.dispatches:
            return "too-little-in-common", (
                f"Only {summary.covered:,} of the {name} run's {summary.dispatches:,} dispatches "
                "could be compared with the other run. The two may do different work."
            )
        last = next((output.step for output in reversed(run.outputs) if output.count), None)
        if last and last not in _covered(matching, run):
            return "too-little-in-common", (
                f"The {name} run's last result, that of {last.entry.id}, has no counterpart."
            )
    if vague := next((pair for pair in matching.pairs if pair.allowed > MAX_ALLOWANCE), None):
        return "undecided", (
            f"The runs drift apart with no jump. From {vague.new.step.entry.id} on they are too "
            "far apart for a fault to show."
        )
    return None


def _covered(matching: Matching, run: CapturedRun) -> set[Step]:
    """The steps that were compared, directly or through what is computed from them."""
    covered: set[Step] = set()
    for step in reversed(run.steps):
        changed = [output for output in step.outputs if output.count]
        is_judged = not changed or any(
            matching.pair_of(output)
            or not covered.isdisjoint(output.consumers)
            or (not output.consumers and _repeats_a_pair(matching, output))
            for output in changed
        )
        if step.record and is_judged:
            covered.add(step)
    return covered


def _repeats_a_pair(matching: Matching, output: Output) -> bool:
    """Whether it only converts or repacks a result that has a counterpart."""
    for producer in output.step.producers:
        if pair := matching.pair_of(producer):
            ends = (pair.old, output) if producer is pair.new else (output, pair.new)
            if not matching.compared(*ends).is_wrong:
                return True
    return False


def _summary(matching: Matching, run: CapturedRun) -> RunSummary:
    records = [step.record for step in run.steps if step.record]
    ending = run.index.ending
    return RunSummary(
        folder=str(run.folder),
        program=run.index.header.program,
        device=run.store.read_as(records[0].device, Device).info.name if records else "",
        dispatches=max(len(run.steps), ending.submitted if ending else 0),
        recorded=len(records),
        matched=sum(any(map(matching.pair_of, step.outputs)) for step in run.steps),
        covered=len(_covered(matching, run)),
    )
