"""Errors that end a command with a message and an exit code instead of a traceback."""


class CoopcheckError(Exception):
    exit_code: int


class BadInputError(CoopcheckError):
    """Usage, a malformed file, or a shader that does not compile."""

    exit_code = 2


class NothingTestedError(CoopcheckError):
    """No compiler or no device. `git bisect run` skips on this exit code."""

    exit_code = 125
