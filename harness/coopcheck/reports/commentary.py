"""What is said about single cases while a run goes on.

A case that went well gets no line. A sweep can fail in the same way a thousand times, so one case
stands for all that are like it. A latent fault is held back until the end, so that wrong values
are read first.
"""

from collections.abc import Iterator

from rich.text import Text

from coopcheck.cases.sweeps.groups import sweep_of
from coopcheck.model.finding import Level
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.reports import case_view, evidence_view
from coopcheck.reports.places import is_captured, is_users, place_key
from coopcheck.reports.terminal import from_here

CASES_SHOWN_IN_FULL = 10


class Commentary:
    def __init__(self) -> None:
        self._shown_in_full = 0
        self._shown_of_sweeps: set[tuple[object, ...]] = set()
        self._told: dict[str, Verdict] = {}
        self._latent: dict[str, Result] = {}

    def on(self, result: Result, always: bool = False) -> Iterator[str | Text]:
        """With `always`, a case that went well gets its verdict too.

        A crash or a hang arrives twice: at once, in case the machine follows it, and again after
        its repeat.
        """
        if is_captured(result):  # dispatches are told by shader, at the end
            return
        if told := self._told.get(result.id):
            if told != result.verdict:
                self._told[result.id] = result.verdict
                yield f"The {told} of {result.id} did not repeat, so it counts as {result.verdict}."
                yield ""
        elif result.is_latent and not result.as_expected:
            self._latent[result.id] = result
        elif _is_worth_telling(result):
            yield from self._tell(result)
        elif always:
            yield case_view.headline(result)

    def latent_faults(self) -> Iterator[str | Text]:
        """What `on` has held back."""
        for _, result in sorted(self._latent.items()):
            yield from self._tell(result)

    def _tell(self, result: Result) -> Iterator[str | Text]:
        if (sweep := sweep_of(result)) and not result.watched:
            errors = (place_key(f, result) for f in result.findings if f.level == Level.ERROR)
            mistake = result.diagnosis and result.diagnosis.mistake
            like = (sweep, result.verdict, result.is_latent, mistake, *errors)
            if like in self._shown_of_sweeps:
                return
            self._shown_of_sweeps.add(like)
        self._told[result.id] = result.verdict
        yield case_view.headline(result)
        yield from map(from_here, case_view.explanation(result))
        if result.verdict == Verdict.PARTIAL or (_is_unchecked(result) and not result.diagnosis):
            yield from case_view.absent_paths(result)
        if (result.disagreements or result.watched) and self._shown_in_full < CASES_SHOWN_IN_FULL:
            if not result.as_expected:
                self._shown_in_full += 1
            yield from map(from_here, evidence_view.evidence(result, brief=result.as_expected))
        yield ""


def _is_unchecked(result: Result) -> bool:
    return result.verdict == Verdict.SKIP and is_users(result)


def _is_worth_telling(result: Result) -> bool:
    has_news = bool(result.watched or result.diagnosis) or result.verdict == Verdict.PARTIAL
    return has_news or _is_unchecked(result) or not result.as_expected
