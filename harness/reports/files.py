"""Writes reports so that a reader sees the old file or the new one, and nothing between."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from harness.base.errors import BadInputError

SOURCE_SUFFIXES = (".toml", ".glsl", ".comp", ".py", ".gguf")


def check_writable(path: Path) -> None:
    """Fails before the run, so that no results are lost after it."""
    if path.suffix.lower() in SOURCE_SUFFIXES:
        raise BadInputError(f"{path}: a report would overwrite this, and it has an input's name")
    with _scratch_beside(path) as scratch:
        if path.exists() and not path.is_file():
            raise BadInputError(f"{path}: a report needs an ordinary file")
        scratch.touch()


def write_file(path: Path, contents: bytes) -> None:
    with _scratch_beside(path) as scratch:
        with scratch.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path.resolve())


def as_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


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
