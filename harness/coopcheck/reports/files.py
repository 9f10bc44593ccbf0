"""Writes reports so that a reader sees the old file or the new one, and nothing between."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import BaseFileLock, FileLock, Timeout

from coopcheck.base.errors import BadInputError

SOURCE_SUFFIXES = (".toml", ".glsl", ".comp", ".spv", ".py", ".npy", ".gguf")


def check_writable(path: Path) -> None:
    """Fails before the run, so that no results are lost after it."""
    if path.suffix.lower() in SOURCE_SUFFIXES:
        raise BadInputError(f"{path}: a report would overwrite this, and it has an input's name")
    with _scratch_beside(path) as scratch:
        if os.path.lexists(os.path.realpath(path)) and not path.is_file():
            raise BadInputError(f"{path}: a report needs an ordinary file")
        scratch.touch()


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
            real = path.resolve()
            name = real.with_name(f".coopcheck-{zlib.crc32(os.fsencode(real.name)):x}.lock")
            lock = FileLock(name, blocking=False)
            try:
                lock.acquire()
            except Timeout as error:
                raise BadInputError(f"{path}: another run of coopcheck is writing it") from error
            except OSError as error:
                raise BadInputError(f"{path}: cannot write: {error.strerror}") from error
            held.callback(_release, lock, name)
        yield


def _release(lock: BaseFileLock, name: Path) -> None:
    with suppress(OSError):  # on Windows it is in use, and the release removes it
        name.unlink()
    lock.release()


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
