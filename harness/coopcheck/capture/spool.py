"""The parent's end of the spool, the folder that native/layer/spool.hpp describes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coopcheck.capture import events


@dataclass
class _LogPosition:
    part: int = 0
    read_bytes: int = 0


class SpoolReader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._positions: list[_LogPosition] = []  # by process

    @property
    def was_loaded(self) -> bool:
        """Whether any process has loaded the layer."""
        return bool(self._positions)

    @property
    def found_disk_full(self) -> bool:
        return (self.folder / "full").exists()

    def new_events(self) -> Iterator[tuple[int, events.Event]]:
        """Those that have been logged since the last call, each with its process's number."""
        while self._log(len(self._positions), 0).exists():
            self._positions.append(_LogPosition())
        for process, position in enumerate(self._positions):
            for line in self._new_lines(process, position):
                yield process, events.decode(line)

    def take(self, file: str) -> bytes:
        """The layer waits for its files to go, so this deletes it."""
        data = (self.folder / file).read_bytes()
        self.discard(file)
        return data

    def discard(self, file: str) -> None:
        (self.folder / file).unlink()

    def keep_shader(self, file: str) -> Path:
        """Moves it out of the layer's sight. It is stored only if it is dispatched."""
        return (self.folder / file).rename(self.folder / f"{file}.spv")

    def say_alive(self) -> None:
        (self.folder / "alive").touch()

    def stop_layer(self) -> None:
        (self.folder / "stop").touch()

    def _log(self, process: int, part: int) -> Path:
        return self.folder / f"{process}.{part}.log"

    def _new_lines(self, process: int, position: _LogPosition) -> Iterator[bytes]:
        while True:
            path = self._log(process, position.part)
            is_complete = self._log(process, position.part + 1).exists()
            with path.open("rb") as log:
                log.seek(position.read_bytes)
                lines = log.read().split(b"\n")[:-1]  # the last is still being written
            for line in lines:
                position.read_bytes += len(line) + 1
                yield line
            if not is_complete:
                return
            if position.part:  # Part 0 stays, since it reserves this process's number.
                path.unlink()
            position.part, position.read_bytes = position.part + 1, 0
