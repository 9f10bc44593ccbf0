"""Gathers the line counts of a run's cases, and says what no case reached."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from coopcheck.line_coverage.counts import FileCounts, LineCounts, line_counts_of, summed
from coopcheck.model.finding import Finding, Level
from coopcheck.model.result import Result

RANGES_NAMED = 20


class RunLineCounts:
    def __init__(self, is_exact: bool) -> None:
        self._is_exact = is_exact  # the user asked for --coverage
        self._by_case: dict[str, LineCounts] = {}

    def add(self, result: Result) -> None:
        """A repeat of a case replaces its earlier counts."""
        if counts := line_counts_of(result):
            self._by_case[result.id] = counts

    @property
    def total(self) -> LineCounts:
        return summed(self._by_case.values())

    def with_findings(self, results: Mapping[str, Result]) -> Iterator[Result]:
        """For each file with unreached lines, the first case that uses it gets a note."""
        # By default a failing case is not counted, and it may be the one that reaches a line.
        if not self._is_exact and any(each.is_failure for each in results.values()):
            return
        amended: dict[str, Result] = {}
        for file, counts in sorted(self.total.items()):
            if counts.unreached and (counts.is_complete or self._is_exact):
                id = min(id for id, own in self._by_case.items() if file in own)
                result = amended.get(id, results[id])
                amended[id] = replace(result, findings=(*result.findings, _finding(file, counts)))
        yield from amended.values()

    def notes(self, cases: int) -> list[str]:
        """Sentences for the report of a run with so many cases."""
        files = self.total.values()
        is_doubtful = any(each.unreached and not each.is_complete for each in files)
        if not self._is_exact:
            if not is_doubtful:
                return []
            return [
                "Some shader lines may never have been reached. Without --coverage, that is not "
                "settled for a large or a sampled dispatch."
            ]
        lines = [count for each in files for count in each.lines.values()]
        branches = [branch.count for each in files for branch in each.branches]
        notes = [
            f"The cases reached {sum(map(bool, lines)):,} of {len(lines):,} shader lines, and "
            f"{sum(map(bool, branches)):,} of {len(branches):,} branches."
        ]
        if uncounted := cases - len(self._by_case):
            notes.append(
                f"That leaves out {uncounted:,} of {cases:,} cases, in which no shader of yours "
                "with line information was interpreted to its end."
            )
        if is_doubtful:
            notes.append("Workgroups that were not interpreted may reach more.")
        return notes


def _finding(file: str, counts: FileCounts) -> Finding:
    ranges = list(_unreached_ranges(counts))
    names = [str(first) if first == last else f"{first} to {last}" for first, last in ranges]
    listed = ", ".join(names[:RANGES_NAMED])
    if len(names) > RANGES_NAMED:
        listed += f", and {len(names) - RANGES_NAMED:,} more places"
    if len(counts.unreached) == 1:
        message = f"no case of this run reached line {listed}, so it was NOT checked"
    else:
        message = f"no case of this run reached lines {listed}, so they were NOT checked"
    return Finding(
        rule="unreached-code",
        level=Level.NOTE,
        message=message,
        file=file,
        line=ranges[0][0],
        fix=("add a case whose sizes, constants or data lead there",),
    )


def _unreached_ranges(counts: FileCounts) -> Iterator[tuple[int, int]]:
    """Lines without code do not interrupt a range."""
    current: list[int] = []
    for line, count in sorted(counts.lines.items()):
        if not count:
            current.append(line)
        elif current:
            yield current[0], current[-1]
            current = []
    if current:
        yield current[0], current[-1]
