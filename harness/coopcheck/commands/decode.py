"""coopcheck decode"""

import dataclasses
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from coopcheck.base.errors import NothingTestedError, SourceError
from coopcheck.base.workers.pool import Loss, run_task, run_tasks
from coopcheck.commands import notify
from coopcheck.commands.testing import Options, Testing
from coopcheck.commands.watching import watch
from coopcheck.decode.examine import blank_result, examine_in_worker
from coopcheck.decode.requests import plan_requests
from coopcheck.decode.rounds import Request, fails_in_software
from coopcheck.decode.second_opinion import weigh
from coopcheck.decode.subject import DecodeSource
from coopcheck.engines.vulkan.survey import Target, find_targets
from coopcheck.model.jobs import Missing
from coopcheck.model.result import Result
from coopcheck.model.verdict import PathName, Verdict
from coopcheck.reports.terminal import progress, show
from coopcheck.runner.runner import DEFAULT_WORKERS, lost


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
        requests, unknown = plan_requests(self.asked, options.seed, self.model, self.tensors)
        requests = [
            dataclasses.replace(each, check_options=options.check_options) for each in requests
        ]
        testing = Testing(options)
        task, launch = partial(examine_in_worker, testing.target.setup), testing.target.launch
        outcomes = run_tasks(
            task, requests, launch, options.workers or DEFAULT_WORKERS, options.timeout
        )
        with testing.reporting(), closing(outcomes), progress(len(requests)) as show_done:
            for done, (request, outcome) in enumerate(outcomes, 1):
                if isinstance(outcome, Loss):
                    testing.add(
                        lost(blank_result(request.subject, request.subject.function), outcome)
                    )
                    continue
                self.files |= outcome.files
                for result in outcome.results:
                    testing.add(self._reviewed(result, request, testing.target), always=True)
                show_done(done)
            for name in unknown:
                testing.add(_without_reference(self.asked, name), always=True)
            show([""])
        return testing.exit_code()

    def _reviewed(self, result: Result, request: Request, target: Target) -> Result:
        is_in_doubt = result.verdict == Verdict.SHADER_FAULT and fails_in_software(result)
        if not (is_in_doubt and target.setup.info.is_gpu):
            return result
        opinion = self._again(result, request, self._lavapipe) if self._lavapipe else None
        normal = dataclasses.replace(request, subnormals=False)
        return weigh(result, opinion, partial(self._again, result, normal, target))

    @cached_property
    def _lavapipe(self) -> Target | None:
        found = find_targets(notify, offline=self.options.offline, selector="lavapipe")
        return next((target for target in found if target.answers_to("lavapipe")), None)

    def _again(self, earlier: Result, request: Request, target: Target) -> Result:
        task = partial(examine_in_worker, target.setup)
        outcome = run_task(task, request, target.launch, self.options.timeout)
        if isinstance(outcome, Loss):
            return lost(earlier, outcome)
        return next(result for result in outcome.results if result.id == earlier.id)


def _without_reference(asked: DecodeSource, name: str) -> Result:
    blank = blank_result(replace(asked, format_name=name), None)
    return replace(
        blank, missing=(Missing(PathName.NUMPY, "coopcheck has no decoder for the format"),)
    )
