"""Compares two captures, and concludes whether they agree, diverge, or cannot be compared."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from coopcheck.base.workers.phases import Phase
from coopcheck.capture.records import Device
from coopcheck.compare.comparison import (
    ComparisonConclusion,
    Divergence,
    PairState,
    Point,
    RunComparison,
    RunSummary,
)
from coopcheck.compare.divergence import dispatch_ids, lasting_pairs, located
from coopcheck.compare.matching import Matching
from coopcheck.compare.pairs import OutputPair
from coopcheck.compare.steps import CapturedRun, RunStep, StepOutput

ENOUGH_COVERED = 0.9  # of each run's dispatches, to say that the runs agree
MAX_ALLOWANCE = 0.7  # Beyond this, unrelated values would agree.


def compare_in_worker(announce: Callable[[Phase, str], None], folders: list[Path]) -> RunComparison:
    return compare(*folders)


def compare(old_folder: Path, new_folder: Path) -> RunComparison:
    with ThreadPoolExecutor(2) as readers:
        runs = list(readers.map(CapturedRun, (old_folder, new_folder)))
    matching = Matching(*runs)
    lasting = lasting_pairs(matching)
    old, new = _summary(matching, matching.old), _summary(matching, matching.new)
    divergence = None
    if first := next((pair for pair in matching.pairs if pair in lasting), None):
        first, divergence = located(matching, first)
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
    return RunComparison(
        conclusion=conclusion,
        reason=reason,
        divergence=divergence if conclusion == "diverge" else None,
        old=old,
        new=new,
        pairs=tuple(points),
    )


def _state(pair: OutputPair, is_lasting: bool) -> PairState:
    if is_lasting:
        return "wrong"
    if pair.is_wrong:
        return "recovers"
    return "agrees" if pair.agrees else "rearranged"


def _doubt_about(
    matching: Matching, pair: OutputPair, found: Divergence
) -> tuple[ComparisonConclusion, str] | None:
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
            f"The runs agree within rounding until {dispatch_ids(flipped)[0]}, whose integer "
            "results differ. Rounding may have decided those, as in a sort, so what follows "
            "cannot be compared."
        )
    return None


def _gap_in(
    matching: Matching, old: RunSummary, new: RunSummary
) -> tuple[ComparisonConclusion, str] | None:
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


def _covered(matching: Matching, run: CapturedRun) -> set[RunStep]:
    """The steps that were compared, directly or through what is computed from them."""
    covered: set[RunStep] = set()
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


def _repeats_a_pair(matching: Matching, output: StepOutput) -> bool:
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
