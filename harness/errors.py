"""Errors that end a command with a message and an exit code instead of a traceback."""


class CoopcheckError(Exception):
    exit_code: int


class BadInputError(CoopcheckError):
    """Usage, or a malformed file."""

    exit_code = 2


class SourceError(BadInputError):
    """A shader file that is missing, does not compile, or lacks what it should define."""


class NothingTestedError(CoopcheckError):
    """No compiler or no device. `git bisect run` skips on this exit code."""

    exit_code = 125
