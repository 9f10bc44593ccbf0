"""Errors that end a command with a message and an exit code instead of a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class CoopcheckError(Exception):
    exit_code: int


class BadInputError(CoopcheckError):
    """Usage, or a malformed file."""

    exit_code = 2


class SourceError(BadInputError):
    """A shader file that is missing, does not compile, or lacks what it should define."""


class ParameterError(Exception):
    """Values of a case that are each well formed, but not together."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(key, cause)
        self.key, self.cause = key, cause


class NothingTestedError(CoopcheckError):
    """Nothing could be tested, as without a device. `git bisect run` skips on this exit code."""

    exit_code = 125


def require(holds: object, key: str, cause: str) -> None:
    if not holds:
        raise ParameterError(key, cause)


@contextmanager
def as_bad_input(file: Path) -> Iterator[None]:
    """Reports any exception from the user's Python file as bad input, with its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if Path(frame.filename) == file]
        place = f"{file}{''.join(lines[-1:])}"
        raise BadInputError(f"{place}: {type(error).__name__}: {error}") from error
