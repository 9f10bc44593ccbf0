"""One recording, from the empty folder to the last line of its index."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from coopcheck.base.errors import BadInputError
from coopcheck.capture import launch
from coopcheck.capture.conversion import as_text
from coopcheck.capture.launch import Selection
from coopcheck.capture.program import run_program
from coopcheck.capture.recorder import Recorder
from coopcheck.capture.records import CONTENTS, INDEX, VERSION, Ending, Header
from coopcheck.model.capabilities import DeviceInfo

DEFAULT_LIMIT = 4 << 30


@dataclass(frozen=True)
class FinishedCapture:
    ending: Ending
    devices: Sequence[DeviceInfo]
    was_loaded: bool  # the layer, into any process


@dataclass(frozen=True, kw_only=True)
class CaptureSession:
    folder: Path
    selection: Selection = field(default_factory=Selection)
    limit: int = DEFAULT_LIMIT
    stop_after: float | None = None
    environment: Mapping[str, str] = field(default_factory=dict)  # on top of this process's
    validate: bool = False
    known: Sequence[DeviceInfo] = ()
    notify: Callable[[str], None] = print

    def record(self, command: Sequence[str]) -> FinishedCapture:
        """Leaves the folder as it was if there is nothing to keep."""
        was_there, spool = self.folder.exists(), self.folder / "spool"
        require_new(self.folder)
        try:
            spool.mkdir(parents=True)
        except OSError as error:
            raise BadInputError(f"-o {self.folder}: {error.strerror}") from error
        recorded = None
        try:
            with tempfile.TemporaryDirectory() as manifests:
                recorded = self._run(command, spool, Path(manifests))
            return recorded
        finally:
            shutil.rmtree(spool, ignore_errors=True)
            has_contents = any((self.folder / CONTENTS).glob("*"))
            if not (
                has_contents
                or (recorded and (recorded.ending.recorded or recorded.ending.in_flight))
            ):
                shutil.rmtree(self.folder / CONTENTS, ignore_errors=True)
                (self.folder / INDEX).unlink(missing_ok=True)
                if not (was_there or any(self.folder.iterdir())):
                    self.folder.rmdir()

    def _run(self, command: Sequence[str], spool: Path, manifests: Path) -> FinishedCapture:
        launch.write_settings(spool, self.selection)
        environment = launch.environment(spool, manifests, self.validate, self.environment)
        header = Header(
            version=VERSION,
            coopcheck=version("coopcheck"),
            program=as_text(Path(command[0]).name),
            is_selection=not self.selection.is_everything,
        )
        recorder = Recorder(self.folder, spool, header, self.limit, self.known, self.notify)
        ending = recorder.finish(
            *run_program(command, environment, self.stop_after, recorder.drain)
        )
        return FinishedCapture(ending, recorder.devices, recorder.was_loaded)


def require_new(folder: Path) -> None:
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise BadInputError(f"-o {folder}: this exists already; name a new or an empty folder")
