"""Writes results as JSON, so that a reader sees the old file or the new one and nothing between."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from harness.errors import BadInputError


def check_writable(path: Path) -> None:
    """Fails before the run, so that no results are lost after it."""
    if path.suffix.lower() == ".toml":
        raise BadInputError(f"{path}: --json needs a file to write, and this is a case file's name")
    with _scratch_beside(path) as scratch:
        if path.exists() and not path.is_file():
            raise BadInputError(f"{path}: --json needs an ordinary file")
        scratch.touch()


def write_json(path: Path, value: object) -> None:
    with _scratch_beside(path) as scratch:
        with scratch.open("wb") as file:
            file.write(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path.resolve())


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    try:
        scratch = path.resolve().parent / f".coopcheck-{os.getpid()}.tmp"
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise BadInputError(f"{path}: cannot write: {error.strerror}") from error
