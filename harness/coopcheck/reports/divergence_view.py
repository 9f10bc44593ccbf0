"""The comparison of two captures, as lines of text."""

from collections.abc import Iterator

from rich.text import Text

from coopcheck.compare.comparison import Difference, Divergence, RunComparison, RunSummary
from coopcheck.reports.run_view import STYLES
from coopcheck.reports.terminal import table
from coopcheck.reports.wording import Sentence, counted

DIFFERENCES_SHOWN = 8


def lines(comparison: RunComparison) -> Iterator[str | Text]:
    yield run_line("Old", comparison.old)
    yield run_line("New", comparison.new)
    yield from remarks(comparison)
    if found := comparison.divergence:
        yield from ("", *details(found))
        if found.first_wrong:
            yield from ("", *table(element_rows(found), indent=2, left=0))
    closing = conclusion(comparison)
    yield from ("", Text(closing.text, STYLES[closing.tone]))


def percent(error: float) -> str:
    return f"{100 * error:.3g}%"


def run_line(title: str, run: RunSummary) -> str:
    text = f"{title}: {run.folder}, {counted(run.dispatches, 'dispatch')} on {run.device}."
    text += f" Matched: {run.matched:,}"
    if run.covered > run.matched:
        text += f", and {run.covered - run.matched:,} more through their consumers"
    if run.covered < run.recorded:
        text += f". Not compared: {run.recorded - run.covered:,}"
    if run.recorded < run.dispatches:
        text += f". Not recorded: {run.dispatches - run.recorded:,}"
    return f"{text}."


def remarks(comparison: RunComparison) -> Iterator[str]:
    if recovering := [point for point in comparison.pairs if point.state == "recovers"]:
        yield (
            f"In {counted(len(recovering), 'output')} the runs differ, but what is computed from "
            f"them agrees. The first is that of {recovering[0].new}."
        )
    if rearranged := sum(point.state == "rearranged" for point in comparison.pairs):
        yield f"In {counted(rearranged, 'output')} the values agree, but lie in another layout."


def details(found: Divergence) -> Iterator[str]:
    if found.wrong:
        yield (
            f"In {found.output}, {found.wrong:,} of {counted(found.elements, 'element')} differ "
            f"from the old run. The error is {percent(found.error)}. It was "
            f"{percent(found.input_error)} in the inputs, and rounding explains "
            f"{percent(found.allowed)}."
        )
    yield " ".join(found.pattern)
    cause, *others = found.differences
    yield f"What differs: {_difference(cause)}."
    if cause.is_proven and cause.kind == "device":
        yield "Proof: the interpreter gives the old results for the new dispatch, as it stands."
    elif cause.is_proven:
        yield "Proof: with only that put right, the interpreter gives the old results."
    else:
        yield "No replay in the interpreter proved that this is the cause."
    for each in others[:DIFFERENCES_SHOWN]:
        yield f"  Also differs: {_difference(each)}."
    if len(others) > DIFFERENCES_SHOWN:
        yield f"  The JSON file lists {len(others) - DIFFERENCES_SHOWN:,} more."
    for name, ids in (("old", found.unpaired_in_old), ("new", found.unpaired_in_new)):
        if ids and not (cause.is_proven and cause.kind != "input"):
            yield (
                f"In the {name} run these lead to it and have no counterpart, so the cause may lie "
                f"with them: {', '.join(ids[-DIFFERENCES_SHOWN:])}."
            )


def _difference(each: Difference) -> str:
    if each.old == each.new:
        return f"nothing that the program gave Vulkan, which leaves {each.what}, {each.new}"
    return f"{each.what} (old: {each.old}; new: {each.new})"


def element_rows(found: Divergence) -> list[list[str]]:
    rows = ([f"{each.index:,}", each.old, each.new] for each in found.first_wrong)
    return [["element", "old", "new"], *rows]


def conclusion(comparison: RunComparison) -> Sentence:
    if found := comparison.divergence:
        text = f"The runs diverge at {found.new}, which is {found.old} in the old run."
        if any(run.recorded < run.dispatches for run in (comparison.old, comparison.new)):
            text += " They may part earlier, in a dispatch that was not recorded."
        return Sentence(text, "bad")
    if comparison.reason:
        return Sentence(comparison.reason, "doubt")
    errors = [point.error for point in comparison.pairs if point.state != "recovers"]
    if not (largest := max(errors, default=0)):
        return Sentence("No divergence. The outputs that were matched are equal.", "good")
    return Sentence(f"No divergence. The largest error is {percent(largest)}.", "good")
