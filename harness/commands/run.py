"""coopcheck run"""

import dataclasses
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from rich.text import Text

from harness.base.errors import BadInputError
from harness.base.verdict import Phase, Verdict
from harness.base.workers.pool import Loss
from harness.check.result import Result, Run
from harness.commands import notify
from harness.commands.diff import compare_runs
from harness.commands.testing import Options, Testing
from harness.model.case import Case
from harness.reports import device_view
from harness.reports.files import check_writable
from harness.reports.run_view import counted
from harness.reports.terminal import progress, show
from harness.suite.casefile.loader import in_shard, load_cases
from harness.suite.history.changes import new_since
from harness.suite.history.journal import Finished, Journal, Opened, Started
from harness.suite.history.reading import read_runs
from harness.suite.runner import DEFAULT_WORKERS, Runner, lost

TOOK_THE_RUN_DOWN = Loss(
    Verdict.CRASH,
    Phase.DISPATCH,
    "",
    "the whole run ended twice during this case, once with it alone",
)


@dataclass(frozen=True, kw_only=True)
class RunCommand:
    paths: Sequence[Path] = ()
    patterns: Sequence[str] = ()
    shard: tuple[int, int] = (1, 1)
    drivers: Sequence[str] = ()
    baselines: Sequence[Path] = ()
    run_invalid: bool = False
    repeat: int = 1
    resume: bool = False
    suite: str = "default"

    def list_ids(self) -> int:
        show(["\n".join(case.id for case in self._cases())])
        return 0

    def run(self, options: Options) -> int:
        cases, baselines = self._cases(), read_runs(self.baselines)
        if len(baselines) > 1:
            raise BadInputError("--baseline: these files are not the shards of one run")
        if self.resume and not options.json_path:
            raise BadInputError("--resume needs --json FILE, beside which the journal is kept")
        if len(self.drivers) < 2:
            testing = Testing(options, next(iter(self.drivers), None))
            self._check(cases, testing, options)
            return _exit_code(testing, baselines)

        if options.html_path:
            check_writable(options.html_path)
        finished = []
        for number, driver in enumerate(self.drivers, 1):
            own = _numbered(options, number)
            finished.append(Testing(own, driver))
            self._check(cases, finished[-1], own)
            show([""])
        regressed = compare_runs([testing.run for testing in finished], options.html_path)
        return regressed or max(_exit_code(testing, baselines) for testing in finished)

    def _cases(self) -> list[Case]:
        return in_shard(load_cases(self.paths, self.patterns, self.suite), *self.shard)

    def _check(self, cases: list[Case], testing: Testing, options: Options) -> None:
        setup = testing.target.setup
        opened = Opened(
            device_view.title(setup.info), setup.compiler_version, options.seed, options.validate
        )
        journal = Journal(options.json_path, opened, self.resume)
        runner = Runner(
            testing.target,
            options.seed,
            self.run_invalid,
            self.repeat,
            options.workers or DEFAULT_WORKERS,
            options.timeout,
            starting=lambda case, alone: journal.write(Started(case.id, alone)),
            scrutiny=options.scrutiny,
        )
        for result in journal.finished(cases):
            testing.add(result)
        if self.resume:
            notify(f"Resuming with {counted(len(testing.results), 'case')} done.")

        results = _remaining(cases, testing, runner, journal.in_flight)
        order = [case.id for case in cases]
        with (
            journal,
            testing.reporting(order, self.shard),
            closing(results),
            progress(len(cases)) as show_done,
        ):
            for result in results:
                journal.write(Finished(result))
                if result is not testing.results.get(result.id):
                    testing.add(result)
                show_done(len(testing.results))


def _remaining(
    cases: list[Case], testing: Testing, runner: Runner, in_flight: dict[str, bool]
) -> Generator[Result]:
    """`in_flight` has the cases that a killed run had begun, and whether each ran alone."""

    def left() -> list[Case]:
        return [case for case in cases if case.id not in testing.results]

    for case in left():
        if in_flight.get(case.id):
            yield lost(Result.of(case), TOOK_THE_RUN_DOWN)
    yield from runner.run([case for case in left() if case.id in in_flight], alone=True)
    yield from runner.run(left())
    yield from runner.confirm(
        [case for case in cases if not in_flight.get(case.id)], testing.results
    )


def _exit_code(testing: Testing, baselines: list[Run]) -> int:
    if not baselines:
        return testing.exit_code()
    new = new_since(baselines[0], testing.run)
    show([Text(f"New since the baseline: {counted(len(new), 'case')}.", "bold")])
    show(f"  {each.change} ({each.detail}): {each.id}" for each in new)
    return testing.exit_code(has_findings=bool(new))


def _numbered(options: Options, number: int) -> Options:
    """results.json becomes results.1.json, and so on. The page shows all drivers together."""

    def own(path: Path | None) -> Path | None:
        return path and path.with_name(f"{path.stem}.{number}{path.suffix}")

    return dataclasses.replace(
        options,
        json_path=own(options.json_path),
        junit_path=own(options.junit_path),
        html_path=None,
    )
