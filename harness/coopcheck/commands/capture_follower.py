"""Runs a capture's judge on the workers, and tells the user what it finds as it goes."""

import dataclasses
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from coopcheck.base.workers import phases
from coopcheck.base.workers.process import Worker
from coopcheck.capture.between import BetweenChecks
from coopcheck.capture.dispatch_check import check_dispatch
from coopcheck.capture.judge import Judge
from coopcheck.capture.records import IndexEntry
from coopcheck.capture.session import LiveCapture
from coopcheck.commands import notify
from coopcheck.commands.testing import Options
from coopcheck.dataflow.commands import Command
from coopcheck.engines.vulkan.survey import Target
from coopcheck.model.result import Result
from coopcheck.reports import capture_view
from coopcheck.reports.terminal import LOG_SECONDS
from coopcheck.runner.runner import DEFAULT_WORKERS, Runner

TERMINAL_SECONDS = 5  # between lines of progress; a bar would garble the program's own output


class CaptureFollower:
    """Collects the judge's results, and tells the user of them while the program runs."""

    def __init__(self, folder: Path, stop_at_first: bool) -> None:
        self.judge = Judge(folder, self._on_command)
        self.between = BetweenChecks(folder)
        self.results: dict[str, Result] = {}
        self.live: LiveCapture | None = None
        self._stop_at_first = stop_at_first
        self._news = capture_view.FindingNews()
        self._period = TERMINAL_SECONDS if sys.stderr.isatty() else LOG_SECONDS
        self._said_at = time.monotonic()

    def judge_with(self, runner: Runner) -> None:
        """Returns when the program has ended and all is judged, or when the judge is stopped."""
        phases.followers.append(self._show_progress)
        try:
            with closing(runner.run(self.judge.feed)) as results:
                for result in results:
                    self.judge.accept(result)
                    self._show_progress()
        finally:
            phases.followers.remove(self._show_progress)

    def confirm_with(self, runner: Runner) -> None:
        if self.live and self.live.was_interrupted:
            return
        with closing(runner.confirm(self.judge.kept_failures, self.results)) as repeats:
            for result in repeats:
                self.results[result.id] = result.plain()

    def _on_command(
        self, process: int, command: Command, entry: IndexEntry | None, result: Result | None
    ) -> None:
        self.between.add(process, command, entry, result)
        if not result:
            return
        self.results[result.id] = result.plain()
        for line in self._news.about(result):
            notify(line)
        if self._stop_at_first and self.live and capture_view.did_harm(result):
            self.live.stop()

    def _show_progress(self, _: float = 0) -> None:
        if time.monotonic() > self._said_at + self._period:
            self._said_at = time.monotonic()
            notify(self._news.progress(len(self.results), self.judge.submitted))


@contextmanager
def runner_for(target: Target, options: Options) -> Iterator[Runner]:
    """Its workers stay while the program has nothing for them."""
    spare: list[Worker] = []
    try:
        yield Runner(
            target,
            options.seed,
            workers=options.workers or DEFAULT_WORKERS,
            timeout=options.timeout,
            check_options=dataclasses.replace(options, replay=False).check_options,
            spare=spare,
            check=check_dispatch,
        )
    finally:
        for worker in spare:
            worker.stop()
