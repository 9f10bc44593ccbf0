"""What the commands that test a device share: choosing it, following results, and reporting."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from harness.commands import notify
from harness.errors import NothingTestedError
from harness.reports import case_view, device_view, run_view
from harness.reports.json_file import check_writable, write_json
from harness.reports.terminal import show
from harness.result import Result, Run
from harness.toolchain.survey import Target, choose, find_targets
from harness.verdict import Verdict

CASES_SHOWN_IN_FULL = 10


@dataclass(frozen=True, kw_only=True)
class Options:
    device: str | None = None
    seed: int = 0
    json_path: Path | None = None
    validate: bool = False
    require: str | None = None
    workers: int | None = None
    timeout: float = 60
    offline: bool = False


class Testing:
    def __init__(self, options: Options) -> None:
        if options.json_path:
            check_writable(options.json_path)
        self.targets = find_targets(
            notify, validate=options.validate, offline=options.offline, selector=options.device
        )
        self.target: Target = choose(self.targets, options.device)
        self.results: list[Result] = []
        self._options = options
        self._shown_in_full = 0
        show([f"Device: {device_view.title(self.target.setup.info)}", ""])

    def add(self, result: Result, always: bool = False) -> None:
        """Shows it if there is something to say, and with `always` at least its verdict."""
        self.results.append(result)
        if result.as_expected and not (result.watched or result.diagnosis):
            show([case_view.headline(result)] if always else [])
            return
        show([case_view.headline(result), *case_view.explanation(result)])
        if (result.disagreements or result.watched) and self._shown_in_full < CASES_SHOWN_IN_FULL:
            self._shown_in_full += not result.as_expected
            show(case_view.evidence(result, brief=result.as_expected))
        show([""])

    @contextmanager
    def reporting(self, order: Sequence[str] = ()) -> Iterator[None]:
        """Reports what there is at the end, also after Ctrl-C or a shader that does not compile.

        `order` has the ids of all the cases, where they are known beforehand.
        """
        started = time.monotonic()
        try:
            yield
        finally:
            place = {case_id: index for index, case_id in enumerate(order)}
            run = Run(
                coopcheck=version("coopcheck"),
                device=self.target.setup.info,
                seed=self._options.seed,
                validated=self._options.validate,
                selected=len(order or self.results),
                seconds=round(time.monotonic() - started, 2),
                cases=sorted(self.results, key=lambda result: (place.get(result.id, 0), result.id)),
            )
            if self.results:
                if self._options.json_path:
                    write_json(self._options.json_path, run)
                show(run_view.summary(run))

    def exit_code(self) -> int:
        if not all(result.as_expected for result in self.results):
            return 1
        if all(result.verdict == Verdict.SKIP for result in self.results):
            raise NothingTestedError("this device could run none of the cases")
        if self._options.require and (unmet := sum(r.lacks_hardware for r in self.results)):
            count = run_view.counted(unmet, "case")
            raise NothingTestedError(
                f"--require hardware: the hardware path of {count} did not run"
            )
        return 0
