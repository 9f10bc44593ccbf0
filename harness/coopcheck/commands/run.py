"""`coopcheck run` checks cases on one device, or on several drivers in turn.

This file chooses the cases and follows their results. `testing.py` opens the device and writes the
reports, the runner does the checking, and the journal lets --resume continue a run that was killed.
"""

import dataclasses
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from rich.text import Text

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.base.text import require_utf8_name
from coopcheck.base.workers.process import Worker
from coopcheck.capture.kind import Captured
from coopcheck.commands import notify
from coopcheck.commands.testing import Options, Testing
from coopcheck.commands.watching import watch
from coopcheck.line_coverage.check import check_and_count
from coopcheck.line_coverage.counts import line_counts_of
from coopcheck.loading.cases import case_files, in_shard, load_cases
from coopcheck.loading.results import read_runs
from coopcheck.model.capabilities import INTERPRETER
from coopcheck.model.case import Case
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result, Run
from coopcheck.reports import device_view
from coopcheck.reports.files import check_distinct
from coopcheck.reports.places import is_captured
from coopcheck.reports.terminal import progress, show
from coopcheck.reports.wording import counted
from coopcheck.resume.inputs import Inputs, paths_in
from coopcheck.resume.journal import Journal, Opened
from coopcheck.runner.execution import results_of
from coopcheck.runner.runner import DEFAULT_WORKERS, CaseCheck, Runner

if TYPE_CHECKING:
    from coopcheck.capture.between import StoredRunChecks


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
    watch: bool = False
    cluster: str | None = None
    allow_python: bool = False

    def list_ids(self) -> int:
        cases = dataclasses.replace(self, allow_python=True)._cases()  # a list runs nothing
        show(["\n".join(case.id for case in cases)])
        return 0

    def run(self, options: Options) -> int:
        if not self.watch:
            return self._once(self._cases(), options)
        files: set[Path] = set()

        def again() -> None:
            for path in self.paths:  # so that a file that does not load is watched too
                files.update(path.rglob("*.[tT][oO][mM][lL]") if path.is_dir() else [path])
            cases, inputs = self._cases(), Inputs()
            files.update(file for case in cases for file in inputs.files(case))
            self._once(cases, options)

        if not self.paths:
            raise BadInputError("--watch needs case files of your own")
        return watch(again, lambda: files)

    def _once(self, cases: list[Case], options: Options) -> int:
        baselines = read_baselines(self.baselines, options)
        if self.resume and not options.json_path:
            raise BadInputError("--resume needs --json FILE, beside which the journal is kept")
        is_interpreted = options.as_device or (options.device or "").lower() == INTERPRETER
        if self.cluster is not None and not is_interpreted:
            raise BadInputError("--cluster takes the interpreter's work: add --device interpreter")
        if self.cluster is not None and options.coverage_path:
            raise BadInputError("--coverage does not work with --cluster; run on this machine")
        if len(self.drivers) < 2:
            options.check_reports(self._inputs(cases))
            spare: list[Worker] = []
            try:
                testing = Testing(options, next(iter(self.drivers), None), spare=spare)
                self._check(cases, testing, options, spare)
            finally:
                for worker in spare:
                    worker.stop()
            return exit_code_against(testing, baselines)

        owns = [_numbered(options, number) for number in range(1, len(self.drivers) + 1)]
        for own in owns:
            dataclasses.replace(own, html_path=options.html_path).check_reports(self._inputs(cases))
        finished = []
        for own, driver in zip(owns, self.drivers, strict=True):
            finished.append(Testing(own, driver))
            self._check(cases, finished[-1], own)
            show([""])
        from coopcheck.commands.diff import compare_runs  # a run on one driver does without

        regressed = compare_runs([testing.run for testing in finished], options.html_path)
        return regressed or max(exit_code_against(testing, baselines) for testing in finished)

    def _cases(self) -> list[Case]:
        loaded = load_cases(self.paths, self.patterns, self.suite, self.allow_python)
        cases = in_shard(loaded, *self.shard)
        for case in cases if self.paths else ():
            for path in paths_in(case):
                require_utf8_name(path)
        return cases

    def _inputs(self, cases: list[Case]) -> Iterator[Path]:
        """The user's files that this run reads."""
        yield from map(Path, self.drivers)
        for path in self.paths:
            yield from case_files(path)
        inputs = Inputs()
        for case in cases if self.paths else ():
            yield from inputs.files(case)

    def _check(
        self,
        cases: list[Case],
        testing: Testing,
        options: Options,
        spare: list[Worker] | None = None,
    ) -> None:
        sources = {case.id: case.source for case in cases}
        # The journal is opened once the files are claimed, and outlasts their writing.
        with ExitStack() as outer, testing.reporting(list(sources), self.shard, sources):
            journal = self._journal(testing, options)
            outer.enter_context(journal)
            check, between = _checks_for(cases, is_exact=bool(options.coverage_path))

            def accept(result: Result) -> Result:
                testing.line_counts.add(result)
                return between.accept(result) if between else result.plain()

            # The journal does not keep the bytes that a dispatch read and wrote, and the checks
            # between dispatches need them. So a dispatch that was interpreted runs again.
            finished = journal.finished(cases)
            reused = [each for each in finished if not (is_captured(each) and each.workgroups)]
            for result in reused:
                testing.add(accept(result))
            if self.resume:
                message = f"Resuming with {counted(len(testing.results), 'case')} done."
                if again := len(finished) - len(reused):
                    message += (
                        f" {counted(again, 'dispatch')} will run again, for the checks between "
                        "dispatches."
                    )
                if journal.outdated:
                    message += f" {counted(journal.outdated, 'case')} changed and will run again."
                notify(message)
            runner = Runner(
                testing.target,
                options.seed,
                self.repeat,
                options.workers or DEFAULT_WORKERS,
                options.timeout,
                starting=journal.starting,
                spare=spare,
                check_options=replace(options.check_options, run_invalid=self.run_invalid),
                check=check,
            )
            if self.cluster is not None:
                runner = outer.enter_context(_on_cluster(runner, self.cluster))
            _follow(
                results_of(runner, cases, testing.results, journal.in_flight),
                len(cases),
                testing,
                journal,
                accept,
            )
            if between:
                for result in between.finish(testing.results, options.ignore):
                    testing.keep(result)
                testing.notes += between.notes
            for result in testing.line_counts.with_findings(testing.results):
                testing.keep(result)
            testing.notes += testing.line_counts.notes(len(cases))

    def _journal(self, testing: Testing, options: Options) -> Journal:
        setup = testing.target.setup
        title = device_view.title(setup.info)
        opened = Opened(title, setup.compiler_version, options.seed, options.validate)
        stand_in = options.as_device and setup.info  # its file may have been edited
        settings = (options.check_options, self.run_invalid, stand_in)
        is_default = settings == (CheckOptions(), False, None)
        if options.coverage_path:  # the counts of a run without it are not exact
            return Journal(options.json_path, opened, self.resume, (settings, "lcov"), self.repeat)
        return Journal(
            options.json_path, opened, self.resume, None if is_default else settings, self.repeat
        )


def _checks_for(cases: list[Case], is_exact: bool) -> "tuple[CaseCheck, StoredRunChecks | None]":
    """The checks of a capture are slow to import, so a run without one does without them."""
    if not any(isinstance(case.parameters, Captured) for case in cases):
        return partial(check_and_count, is_exact), None
    from coopcheck.capture.between import StoredRunChecks
    from coopcheck.capture.dispatch_check import check_dispatch

    if is_exact:
        raise BadInputError(
            "--coverage takes case files, and not a capture. `coopcheck init` writes a captured "
            "dispatch out as a case."
        )
    return check_dispatch, StoredRunChecks(cases)


def _on_cluster(runner: Runner, address: str) -> AbstractContextManager[Runner]:
    try:
        from coopcheck.cluster.client import on_cluster
    except ModuleNotFoundError as error:
        raise NothingTestedError(
            "--cluster needs Dask: pip install 'coopcheck[cluster]'"
        ) from error
    return on_cluster(runner, address, notify)


def _follow(
    results: Generator[Result],
    total: int,
    testing: Testing,
    journal: Journal,
    accept: Callable[[Result], Result],
) -> None:
    failing = {result.id for result in testing.results.values() if not result.as_expected}

    def remark() -> str:
        return f"{len(failing):,} failing" if failing else ""

    with closing(results), progress(total, remark, len(testing.results)) as show_done:
        for arrived in results:
            result = accept(arrived)
            journal.finishing(result, line_counts_of(arrived))
            testing.add(result)
            if not result.as_expected:
                failing.add(result.id)
            show_done(len(testing.results))


def read_baselines(paths: Sequence[Path], options: Options) -> list[Run]:
    baselines = read_runs(paths)
    if len(baselines) > 1:
        raise BadInputError("--baseline: these files are not the shards of one run")
    for path in paths:  # --json may renew it
        check_distinct({**options.reports, "--json": None, "--baseline": path})
    return baselines


def exit_code_against(testing: Testing, baselines: list[Run]) -> int:
    if not baselines:
        return testing.exit_code()
    from coopcheck.compare.changes import new_since  # most runs do without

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
        sarif_path=own(options.sarif_path),
        coverage_path=own(options.coverage_path),
        html_path=None,
    )
