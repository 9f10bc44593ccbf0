"""Writes reports so that a reader sees the old file or the new one, and nothing between."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from coopcheck.base.errors import BadInputError
from coopcheck.capture.index import is_capture
from coopcheck.capture.records import CONTENTS, INDEX

SOURCE_SUFFIXES = (
    ".toml",
    ".glsl",
    ".comp",
    ".hlsl",
    ".slang",
    ".wgsl",
    ".spv",
    ".py",
    ".npy",
    ".gguf",
)


def check_writable(path: Path) -> None:
    """Fails before the run, so that no results are lost after it."""
    if path.suffix.lower() in SOURCE_SUFFIXES:
        raise BadInputError(f"{path}: a report would overwrite this, and it has an input's name")
    real = Path(os.path.realpath(path))
    is_stored_data = real.parent.name.lower() == CONTENTS and is_capture(real.parent.parent)
    if real.name.lower() == INDEX or is_stored_data:
        raise BadInputError(f"{path}: this name belongs to a capture; give the report another")
    with _scratch_beside(path) as scratch:
        if os.path.lexists(os.path.realpath(path)) and not path.is_file():
            raise BadInputError(f"{path}: a report needs an ordinary file")
        scratch.touch()


def check_not_inputs(reports: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuses a report that is one of the files that the command reads, under any name."""
    existing = {identity: path for path in reports if path and (identity := _identity(path))}
    if not existing:
        return
    for file in inputs:
        if (identity := _identity(file)) in existing:
            raise BadInputError(
                f"{existing[identity]}: this command reads that file, so a report must not "
                "overwrite it; give the report another name"
            )


def _identity(path: Path) -> tuple[int, int] | None:
    """What `os.path.samefile` compares, or None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def check_distinct(paths: Mapping[str, Path | None]) -> None:
    """The keys say what each is for."""
    taken: dict[str, str] = {}
    for purpose, path in paths.items():
        real = path and os.path.normcase(os.path.realpath(path))
        if real and (other := taken.setdefault(real, purpose)) != purpose:
            raise BadInputError(f"{path}: both {other} and {purpose}; give each its own file")


@contextmanager
def claimed(paths: Iterable[Path]) -> Iterator[None]:
    """Keeps other runs off these files. The system frees the claim of a run that is killed."""
    with ExitStack() as held:
        for path in paths:
            from filelock import FileLock, Timeout  # a run without reports starts sooner

            real = path.resolve()
            name = real.with_name(f".coopcheck-{zlib.crc32(os.fsencode(real.name)):x}.lock")
            lock = FileLock(name, blocking=False)
            try:
                lock.acquire()
            except Timeout as error:
                raise BadInputError(f"{path}: another run of coopcheck is writing it") from error
            except OSError as error:
                raise BadInputError(f"{path}: cannot write: {error.strerror}") from error
            held.callback(lock.release)
            held.callback(_remove_lock_file, name)
        yield


def _remove_lock_file(name: Path) -> None:
    with suppress(OSError):  # on Windows it is in use, and the release removes it
        name.unlink()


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
        scratch = Path(os.path.realpath(path)).parent / f".coopcheck-{os.getpid()}.tmp"
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise BadInputError(f"{path}: cannot write: {error.strerror}") from error
