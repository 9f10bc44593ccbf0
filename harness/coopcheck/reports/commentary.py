"""What is said of single cases while a run goes on: each once, and one for all its like."""

from collections.abc import Iterator, Sequence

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
        self._held: set[str] = set()

    def on(self, result: Result, always: bool = False) -> Iterator[str | Text]:
        """Nothing of a case that went well, or with `always` its verdict."""
        is_unchecked = result.verdict == Verdict.SKIP and is_users(result)
        if result.as_expected and not (result.watched or result.diagnosis or is_unchecked):
            yield from [case_view.headline(result)] if always else []
            return
        if (sweep := sweep_of(result)) and not result.watched:
            # One case stands for its like; the summary has a line for them all.
            errors = (place_key(f, result) for f in result.findings if f.level == Level.ERROR)
            like = (sweep, result.verdict, result.diagnosis and result.diagnosis.mistake, *errors)
            if like in self._shown_of_sweeps:
                return
            self._shown_of_sweeps.add(like)
        self._told[result.id] = result.verdict
        yield case_view.headline(result)
        yield from map(from_here, case_view.explanation(result))
        yield from case_view.absent_paths(result) if is_unchecked and not result.diagnosis else ()
        if (result.disagreements or result.watched) and self._shown_in_full < CASES_SHOWN_IN_FULL:
            self._shown_in_full += not result.as_expected
            yield from map(from_here, evidence_view.evidence(result, brief=result.as_expected))
        yield ""

    def pending_repeat(self, result: Result) -> Iterator[str | Text]:
        """For a run that gives each finding a second time, after its repeat."""
        if is_captured(result):  # these are told by shader
            return
        if told := self._told.get(result.id):
            if told != result.verdict:  # a crash is told at once, in case the machine follows it
                self._told[result.id] = result.verdict
                yield f"The {told} of {result.id} did not repeat, so it counts as {result.verdict}."
                yield ""
        elif result.disagreements and not result.as_expected:
            self._held.add(result.id)
        elif result.id not in self._held:
            yield from self.on(result)

    def held_back(self, results: Sequence[Result]) -> Iterator[str | Text]:
        for result in results:
            yield from self.on(result) if result.id in self._held else ()
