"""What the commands that test a device share: choosing it, following results, and reporting."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from harness.base.errors import NothingTestedError
from harness.base.toolchain.drivers import driver_manifest
from harness.base.verdict import Verdict
from harness.check.result import Result, Run
from harness.commands import notify
from harness.engines.vulkan.pipeline_store import PipelineStore
from harness.engines.vulkan.survey import Target, choose, find_targets
from harness.model.scrutiny import Scrutiny
from harness.reports import case_view, device_view, group_view, run_view
from harness.reports.files import as_json, check_writable, write_file
from harness.reports.junit import as_junit
from harness.reports.page import as_html
from harness.reports.terminal import show
from harness.suite.sweeps.groups import failure_groups, sweep_of, with_rules

CASES_SHOWN_IN_FULL = 10
HEAT_MAPS_KEPT = 300  # each takes about 40 kB


@dataclass(frozen=True, kw_only=True)
class Options:
    device: str | None = None
    seed: int = 0
    json_path: Path | None = None
    junit_path: Path | None = None
    html_path: Path | None = None
    validate: bool = False
    require: str | None = None
    workers: int | None = None
    timeout: float = 60
    offline: bool = False
    sarif_path: Path | None = None
    verbose: bool = False
    as_device: str | None = None
    subgroup_sizes: tuple[int, ...] | None = None
    workgroups: str = "sample"
    ignore: tuple[str, ...] = ()

    @property
    def scrutiny(self) -> Scrutiny:
        return Scrutiny(
            subgroup_sizes=self.subgroup_sizes or (),
            all_workgroups=self.workgroups == "all",
            ignore=self.ignore,
        )


def open_target(options: Options, driver: str | None = None) -> Target:
    targets = find_targets(
        notify,
        validate=options.validate,
        offline=options.offline,
        selector=options.device,
        manifest=driver_manifest(driver, notify, options.offline) if driver else None,
    )
    target = choose(targets, options.device)
    PipelineStore(target.setup.info).prune()
    show([f"Device: {device_view.title(target.setup.info)}", ""])
    return target


class Testing:
    run: Run  # once `reporting` has ended

    def __init__(self, options: Options, driver: str | None = None) -> None:
        for path in filter(None, (options.json_path, options.junit_path, options.html_path)):
            check_writable(path)
        self.target = open_target(options, driver)
        self.results: dict[str, Result] = {}
        self._options = options
        self._shown_in_full = self._heat_maps = 0
        self._shown_of_sweeps: set[tuple[object, ...]] = set()

    def keep(self, result: Result) -> None:
        """Replaces an earlier result of the same case."""
        self._heat_maps += bool(result.heat_map) and result.id not in self.results
        if result.heat_map and result.id not in self.results and self._heat_maps > HEAT_MAPS_KEPT:
            result = replace(result, heat_map=None)
        self.results[result.id] = result

    def add(self, result: Result, always: bool = False) -> None:
        """Keeps it. Shows it if there is something to say, and with `always` its verdict."""
        self.keep(result)
        if result.as_expected and not (result.watched or result.diagnosis):
            show([case_view.headline(result)] if always else [])
            return
        if (sweep := sweep_of(result)) and not result.watched:
            # One case stands for its like; the summary has a line for them all.
            like = (sweep, result.verdict, result.diagnosis and result.diagnosis.mistake)
            if like in self._shown_of_sweeps:
                return
            self._shown_of_sweeps.add(like)
        show([case_view.headline(result), *case_view.explanation(result)])
        if (result.disagreements or result.watched) and self._shown_in_full < CASES_SHOWN_IN_FULL:
            self._shown_in_full += not result.as_expected
            show(case_view.evidence(result, brief=result.as_expected))
        show([""])

    @contextmanager
    def reporting(
        self, order: Sequence[str] | None = None, shard: tuple[int, int] = (1, 1)
    ) -> Iterator[None]:
        """Reports what there is at the end, also after Ctrl-C or a shader that does not compile.

        `order` has the ids of all the cases, where they are known beforehand.
        """
        started = time.monotonic()
        try:
            yield
        finally:
            ids = sorted(self.results) if order is None else order
            cases = [self.results[case_id] for case_id in ids if case_id in self.results]
            groups = failure_groups(cases)
            self.run = Run(
                coopcheck=version("coopcheck"),
                compiler=self.target.setup.compiler_version,
                device=self.target.setup.info,
                seed=self._options.seed,
                validated=self._options.validate,
                shards=(shard[0],),
                shard_count=shard[1],
                selected=len(ids),
                seconds=round(time.monotonic() - started, 2),
                cases=with_rules(cases, groups),
            )
            if self.results or order == []:  # an empty shard still has to be accounted for
                self._write_files()
                show(group_view.lines(groups))
                show(run_view.summary(self.run))

    def exit_code(self, has_findings: bool | None = None) -> int:
        """By default, a finding is a case that did not end as expected."""
        cases = self.run.cases
        if bool(self.run.findings) if has_findings is None else has_findings:
            return 1
        if cases and all(result.verdict == Verdict.SKIP for result in cases):
            raise NothingTestedError("this device could run none of the cases")
        if self._options.require and (unmet := sum(result.lacks_hardware for result in cases)):
            count = run_view.counted(unmet, "case")
            raise NothingTestedError(
                f"--require hardware: the hardware path of {count} did not run"
            )
        return 0

    def _write_files(self) -> None:
        if self._options.json_path:
            write_file(self._options.json_path, as_json(self.run))
        if self._options.junit_path:
            write_file(self._options.junit_path, as_junit(self.run))
        if self._options.html_path:
            write_file(self._options.html_path, as_html([self.run]))
