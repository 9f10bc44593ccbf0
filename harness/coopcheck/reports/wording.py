"""What a run comes to, in the sentences that the terminal, JUnit and the page share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from coopcheck.model.finding import Level
from coopcheck.model.result import Result, Run
from coopcheck.model.verdict import PathName, Verdict
from coopcheck.reports.places import is_captured, is_users, places

Tone = Literal["good", "doubt", "bad"]


class Sentence(NamedTuple):
    text: str
    tone: Tone


def counted(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def noun_for(results: Sequence[Result]) -> str:
    return "dispatch" if results and all(map(is_captured, results)) else "case"


def is_sampled(result: Result) -> bool:
    return bool(result.workgroups and result.workgroups.interpreted < result.workgroups.total)


def misses_hardware(result: Result) -> bool:
    return result.lacks_hardware or result.verdict == Verdict.SKIP


def _lacks_interpreter(result: Result) -> bool:
    paths = (missing.path for missing in result.missing)
    return result.verdict != Verdict.SKIP and PathName.INTERPRETER in paths


def stopped_early(run: Run) -> str:
    left = run.selected - len(run.cases)
    return f"Stopped early: {counted(left, noun_for(run.cases))} did not run." if left > 0 else ""


def caveats(run: Run) -> list[str]:
    """What a reader must know before trusting the verdicts."""
    noun, said = noun_for(run.cases), []
    if sampled := [result.workgroups for result in run.cases if is_sampled(result)]:
        seen, total = (sum(getattr(c, part) for c in sampled) for part in ("interpreted", "total"))
        said.append(
            f"Only a sample was interpreted in {counted(len(sampled), noun)}: {seen:,} of "
            f"{total:,} workgroups. --workgroups all interprets the rest."
        )
    clean = (result.workgroups for result in run.cases if not result.is_failure)
    if unstable := sum(coverage.unstable for coverage in clean if coverage):
        said.append(
            f"Not judged, as the specification leaves them open: {counted(unstable, 'element')}."
        )
    if known := sum(result.is_failure and result.as_expected for result in run.cases):
        said.append(f"{counted(known, noun)} failed in a way that is marked as known.")
    return said


def remarks(run: Run) -> str:
    """Each place counts once."""
    levels = [place.finding.level for place in places(run.cases)]
    minor = (level for level in (Level.WARNING, Level.NOTE) if level in levels)
    return " and ".join(counted(levels.count(level), level) for level in minor)


def conclusion(run: Run) -> Sentence:
    noun = noun_for(run.cases)
    also = f" {said}." if (said := remarks(run)) else ""
    if run.findings:
        what = "bad dispatch" if noun == "dispatch" else "finding"
        return Sentence(f"{counted(len(run.findings), what)}.{also}", "bad")
    if stopped_early(run):
        return Sentence(
            f"Incomplete: only {len(run.cases):,} of {run.selected:,} ran.{also}", "doubt"
        )

    open_ended = [result for result in run.cases if result.expect != result.verdict]
    skipped = sum(result.verdict == Verdict.SKIP for result in open_ended)
    in_part = sum(is_users(r) and r.verdict == Verdict.SOFTWARE_ONLY for r in open_ended)
    not_run = "NOT run as written on this device"
    if run.device.is_interpreted:
        not_run = "only interpreted, and NOT run on a device"
    gaps = {
        "NOT checked": skipped,
        not_run: in_part,
        "NOT checked for undefined behaviour": sum(map(_lacks_interpreter, open_ended)),
        "interpreted only in part": sum(map(is_sampled, run.cases)),
    }
    told = [
        f"{counted(n, noun)} {'was' if n == 1 else 'were'} {gap}" for gap, n in gaps.items() if n
    ]
    if told:
        return Sentence(f"No findings, but {', and '.join(told)}.{also}", "doubt")
    return Sentence(f"No findings.{also}", "good")
