"""coopcheck decode"""

import dataclasses
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from coopcheck.base.errors import NothingTestedError, SourceError
from coopcheck.base.workers.pool import Loss, run_tasks
from coopcheck.commands.testing import Options, Testing
from coopcheck.commands.watching import watch
from coopcheck.decode.kind import CallbackCase, cases_in_worker
from coopcheck.decode.requests import plan_requests
from coopcheck.decode.source import DecodeSource
from coopcheck.model.case import Case
from coopcheck.model.jobs import Missing
from coopcheck.model.result import Result
from coopcheck.model.verdict import PathName
from coopcheck.reports.terminal import progress, show
from coopcheck.runner.execution import results_of
from coopcheck.runner.runner import DEFAULT_WORKERS, Runner, lost


@dataclass
class DecodeCommand:
    asked: DecodeSource
    options: Options
    model: Path | None = None
    tensors: str = "*"
    skip_broken: bool = False
    files: set[Path] = dataclasses.field(default_factory=set)  # that the last check read

    def once(self) -> int:
        try:
            return self._check()
        except SourceError as error:
            if self.skip_broken:
                raise NothingTestedError(f"skipped: {error}") from error
            raise

    def watch(self) -> int:
        """Ends with Ctrl-C."""
        self.files = {self.asked.file}
        if self.asked.reference:
            self.files.add(self.asked.reference.file)
        watch(self.once, lambda: self.files)

    def _check(self) -> int:
        options = self.options
        requests, unknown = plan_requests(self.asked, self.model, self.tensors)
        testing = Testing(options)
        runner = Runner(
            testing.target,
            options.seed,
            workers=options.workers or DEFAULT_WORKERS,
            timeout=options.timeout,
            check_options=options.check_options,
        )
        with testing.reporting():
            cases = self._find_cases(requests, runner, testing)
            with (
                closing(results_of(runner, cases, {}, {})) as results,
                progress(len(cases)) as show_done,
            ):
                for result in results:
                    testing.add(result, always=True)
                    show_done(len(testing.results))
            for name in unknown:
                testing.add(_without_reference(self.asked, name), always=True)
            show([""])
        return testing.exit_code()

    def _find_cases(
        self, requests: list[CallbackCase], runner: Runner, testing: Testing
    ) -> list[Case]:
        """Finding the functions takes the compiler, which may crash, so workers do it."""
        task, cases = partial(cases_in_worker, runner.target.setup), []
        outcomes = run_tasks(task, requests, runner.target.launch, runner.workers, runner.timeout)
        with closing(outcomes):
            for request, outcome in outcomes:
                if isinstance(outcome, Loss):
                    testing.add(lost(Result.of(request.case()), outcome))
                else:
                    cases += outcome[0]
                    self.files |= outcome[1]
        return cases


def _without_reference(asked: DecodeSource, name: str) -> Result:
    request = CallbackCase(source=replace(asked, format_name=name, function=None))
    missing = Missing(PathName.NUMPY, "coopcheck has no decoder for the format")
    return Result.of(request.case(), missing=(missing,))
