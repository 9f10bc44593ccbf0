"""coopcheck capture"""

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.base.toolchain.drivers import driver_manifest
from coopcheck.capture.ending import ended_in_vulkan, how_it_ended, status_of
from coopcheck.capture.index import read_index
from coopcheck.capture.launch import Selection, ahead, parse_range, parse_size
from coopcheck.capture.session import CaptureSession, FinishedCapture, require_new
from coopcheck.commands import notify
from coopcheck.commands.run import RunCommand
from coopcheck.commands.testing import Options
from coopcheck.engines.vulkan.survey import DRIVER_VARIABLES, Target, choose, find_targets
from coopcheck.model.capabilities import INTERPRETER
from coopcheck.reports.terminal import show
from coopcheck.reports.wording import counted

PRIVATE = "It holds the program's shaders, and your weights and data: mind whom you give it to."
NOT_LOADED = (
    "the layer was never loaded. Either the program did not open Vulkan, or it cleared its "
    "environment, runs with raised privileges, opens the driver without Vulkan's loader, or has "
    "a loader older than 1.3.234"
)


@dataclass(frozen=True, kw_only=True)
class CaptureCommand:
    program: Sequence[str]
    folder: Path
    patterns: Sequence[str] = ()
    first: int = 2
    everything: bool = False
    span: str | None = None
    max_size: str = "4GiB"
    stop_after: float | None = None
    no_check: bool = False
    driver: str | None = None

    def run(self, options: Options) -> int:
        selection, limit = self._selection(), parse_size(self.max_size)
        require_new(self.folder)
        _check_reports(options, self.folder)
        is_interpreted = options.as_device or (options.device or "").lower() == INTERPRETER
        selector = None if is_interpreted else options.device
        manifest = self.driver and driver_manifest(self.driver, notify, options.offline)
        targets = find_targets(
            notify,
            validate=options.validate,
            offline=options.offline,
            selector=selector,
            manifest=manifest,
        )
        # A program keeps its own GPU unless the user chooses otherwise.
        is_imposed = manifest or selector or not any(each.setup.info.is_gpu for each in targets)
        recorded = CaptureSession(
            folder=self.folder,
            selection=selection,
            limit=limit,
            stop_after=self.stop_after,
            environment=_environment_for(choose(targets, selector)) if is_imposed else {},
            validate=options.validate,
            known=[each.setup.info for each in targets],
            notify=notify,
        ).record(self.program)

        ending = recorded.ending
        is_cut_off = ended_in_vulkan(ending)
        if not (ending.recorded or is_cut_off):
            status = f"{Path(self.program[0]).name} {status_of(ending)}"
            raise NothingTestedError(f"{status}, and nothing was recorded: {_why_none(recorded)}")
        size = f"{ending.stored_bytes / 2**20:,.1f} MiB"
        share = f"{ending.recorded:,} of {counted(ending.submitted, 'dispatch')}"
        show(["", f"Recorded {share} in {self.folder} ({size}).", PRIVATE, ""])
        if self.no_check or not ending.recorded:
            show(how_it_ended(self.folder, read_index(self.folder)))
            return int(is_cut_off)

        # A disputed dispatch is repeated on the device that recorded it.
        own = (i for i, each in enumerate(targets) if each.setup.info in recorded.devices)
        if not (options.device or options.as_device):
            options = dataclasses.replace(options, device=str(next(own, INTERPRETER)))
        command = RunCommand(paths=[self.folder], drivers=[manifest] if manifest else [])
        try:
            return command.run(dataclasses.replace(options, replay=False)) or int(is_cut_off)
        except NothingTestedError as error:
            if not is_cut_off:
                raise
            notify(f"coopcheck: {error}")
            return 1

    def _selection(self) -> Selection:
        if self.everything and self.span:
            raise BadInputError("--all and --range exclude each other")
        first, last = parse_range(self.span or "0-")
        per_shape = 0 if self.everything or self.span else self.first
        return Selection(per_shape, first, last, tuple(self.patterns))


def _check_reports(options: Options, folder: Path) -> None:
    """Before the program runs. A report may go into the folder that is yet to be made."""
    inside = {
        f"{flag[2:]}_path": None
        for flag, path in options.reports.items()
        if path.resolve().parent == folder.resolve()
    }
    dataclasses.replace(options, **inside).check_reports()  # type: ignore[arg-type]


def _environment_for(target: Target) -> dict[str, str]:
    drivers = {n: v for n, v in target.launch.environment.items() if n in DRIVER_VARIABLES}
    if not drivers or target.setup.info.is_gpu or sys.platform != "linux":
        return drivers
    # Our lavapipe needs a newer C++ runtime than the one that the program may load first.
    runtimes = [each for each in target.launch.libraries if "libstdc++" in each and " " not in each]
    return drivers | ahead("LD_PRELOAD", *runtimes)


def _why_none(recorded: FinishedCapture) -> str:
    if not recorded.was_loaded:
        return NOT_LOADED
    if recorded.ending.cut_short:
        return recorded.ending.cut_short
    if submitted := recorded.ending.submitted:
        return f"of its {counted(submitted, 'dispatch')}, -k and --range select none"
    return (
        "it made no compute dispatch. llama.cpp uses lavapipe only with GGML_VK_VISIBLE_DEVICES=0"
    )
