"""A log of a run in progress, from which the run can go on after a kill or a reboot.

The journal lies beside the result file, and has one line of JSON for each event: a case was
started, or it finished with this result. It is deleted when the run ends well.

Each entry carries a key, which is a hash of all that the case read. A resumed run keeps a result
only if its key is still the same. A case that was started but never finished may be what took the
machine down, so the runner is told about it, and tries it alone.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from coopcheck.base.errors import BadInputError
from coopcheck.line_coverage.counts import LineCounts, with_line_counts
from coopcheck.model.case import Case
from coopcheck.model.result import Result
from coopcheck.resume.inputs import Inputs


class Opened(Struct, frozen=True, tag=True):
    """A run may be resumed only by one that is set up in the same way."""

    device: str
    compiler: str
    seed: int
    validate: bool


class Started(Struct, frozen=True, tag=True):
    id: str
    alone: bool
    key: str = ""  # of all that the case read; release 0.2.0 wrote none


class Finished(Struct, frozen=True, tag=True):
    result: Result
    key: str = ""
    repeat: int = 1
    line_counts: LineCounts = {}


class Stopped(Struct, frozen=True, tag=True):
    """The run ended in an orderly way, so no case that was in progress caused that."""


Entry = Opened | Started | Finished | Stopped


def journal_path(results_path: Path) -> Path:
    return results_path.with_name(f"{results_path.name}.journal")


class Journal:
    """Without a result file there is nothing to resume, so the journal then does nothing."""

    def __init__(
        self,
        results_path: Path | None,
        opened: Opened,
        resume: bool,
        settings: object = None,
        repeat: int = 1,
    ) -> None:
        """`settings` are the options that change results, or None if all are at their defaults."""
        self._path = results_path and journal_path(results_path)
        self._inputs, self._repeat = Inputs(settings), repeat
        self._has_defaults = settings is None
        self._keys: dict[str, str] = {}
        self._finished: dict[str, Finished] = {}
        self._started: dict[str, Started] = {}
        self.outdated = 0  # results that `finished` has passed over
        self._file = None
        if not self._path:
            return
        with self._as_bad_input():
            if self._path.exists() and not self._path.is_file():
                raise BadInputError(f"{self._path}: the journal needs an ordinary file here")
            goes_on = resume and self._path.exists() and self._replay(self._path, opened)
            self._file = self._path.open("ab" if goes_on else "wb")
        self.write(opened)

    @property
    def in_flight(self) -> dict[str, bool]:
        """The cases that were begun and not finished, and whether each ran alone."""
        return {case_id: entry.alone for case_id, entry in self._started.items()}

    def finished(self, cases: Sequence[Case]) -> list[Result]:
        """The results that still belong to these cases, as their files are before the run."""
        if not self._path:
            return []
        self._keys = {case.id: self._inputs.key(case) for case in cases}
        results: list[Result] = []
        for case in cases:
            if (begun := self._started.get(case.id)) and not self._is_current(begun.key, case):
                del self._started[case.id]
            if entry := self._finished.get(case.id):
                same = _definition(entry.result) == _definition(Result.of(case))
                if same and entry.repeat >= self._repeat and self._is_current(entry.key, case):
                    results.append(with_line_counts(entry.result, entry.line_counts))
                else:
                    self.outdated += 1
        return results

    def starting(self, case: Case, alone: bool) -> None:
        self.write(Started(case.id, alone, self._keys.get(case.id, "")))

    def finishing(self, result: Result, line_counts: LineCounts | None = None) -> None:
        key = self._keys.get(result.id, "")
        self.write(Finished(result, key, self._repeat, line_counts or {}))

    def write(self, entry: Entry) -> None:
        if not self._file:
            return
        with self._as_bad_input():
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
                self._path.unlink(missing_ok=True)

    def _is_current(self, key: str, case: Case) -> bool:
        if key:
            return key == self._keys[case.id]
        # Without a key, only if there is nothing that could have changed.
        return self._has_defaults and not self._inputs.files(case)

    def _replay(self, path: Path, opened: Opened) -> bool:
        """Reads an earlier run's journal, and returns whether it had any entries."""
        decoder, is_empty = msgspec.json.Decoder(Entry), True
        with path.open("rb") as file:
            for line in file:
                try:
                    entry = decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    continue
                if is_empty and entry != opened:
                    raise BadInputError(
                        f"{path}: written with another device, compiler, seed or --validate; "
                        "run without --resume to start again"
                    )
                is_empty = False
                if isinstance(entry, Started):
                    self._started[entry.id] = entry
                elif isinstance(entry, Finished):
                    self._finished[entry.result.id] = entry
                    self._started.pop(entry.result.id, None)
                elif isinstance(entry, Stopped):
                    self._started.clear()
        return not is_empty

    @contextmanager
    def _as_bad_input(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BadInputError(
                f"{self._path}: cannot keep the journal: {error.strerror}"
            ) from error


def _definition(result: Result) -> bytes:
    return msgspec.json.encode(result.case)
