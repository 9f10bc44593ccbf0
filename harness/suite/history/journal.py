"""A log of a run in progress, from which it can go on after a kill or a reboot."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.base.errors import BadInputError
from harness.check.result import Result
from harness.model.case import Case


class Opened(Struct, frozen=True, tag=True):
    """A run may be resumed only by one that is set up in the same way."""

    device: str
    compiler: str
    seed: int
    validate: bool


class Started(Struct, frozen=True, tag=True):
    id: str
    alone: bool


class Finished(Struct, frozen=True, tag=True):
    result: Result


class Stopped(Struct, frozen=True, tag=True):
    """On request, so whatever was in flight is innocent."""


Entry = Opened | Started | Finished | Stopped


class Journal:
    """Without a result file there is nothing to resume, and it keeps nothing."""

    def __init__(self, results_path: Path | None, opened: Opened, resume: bool) -> None:
        self._path = results_path and results_path.with_name(f"{results_path.name}.journal")
        entries = self._read() if resume else []
        if entries and entries[0] != opened:
            raise BadInputError(
                f"{self._path}: written with another device, compiler, seed or --validate; "
                "run without --resume to start again"
            )
        self._finished: dict[str, Result] = {}
        self.in_flight: dict[str, bool] = {}  # and whether it ran alone
        for entry in entries:
            if isinstance(entry, Started):
                self.in_flight[entry.id] = entry.alone
            elif isinstance(entry, Finished):
                self._finished[entry.result.id] = entry.result
                self.in_flight.pop(entry.result.id, None)
            elif isinstance(entry, Stopped):
                self.in_flight.clear()
        self._file = self._path and self._path.open("ab" if entries else "wb")
        self.write(opened)

    def finished(self, cases: Sequence[Case]) -> list[Result]:
        """The results that still belong to these cases."""

        def definition(result: Result) -> bytes:
            return msgspec.json.encode(result.case)

        known = ((case, self._finished.get(case.id)) for case in cases)
        return [r for case, r in known if r and definition(r) == definition(Result.of(case))]

    def write(self, entry: Entry) -> None:
        if not self._file:
            return
        # The newline comes first, to end a line that a kill has torn.
        self._file.write(b"\n" + msgspec.json.encode(entry))
        self._file.flush()
        if isinstance(entry, Started):  # the next thing may be a frozen machine
            os.fsync(self._file.fileno())

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._path and self._file:
            self.write(Stopped())
            self._file.close()
            if error is None:
                self._path.unlink()

    def _read(self) -> list[Entry]:
        entries: list[Entry] = []
        decoder = msgspec.json.Decoder(Entry)
        for line in (
            self._path.read_bytes().splitlines() if self._path and self._path.exists() else []
        ):
            try:
                entries.append(decoder.decode(line))
            except msgspec.DecodeError:
                continue
        return entries
