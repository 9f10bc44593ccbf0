"""Keeps a command alive when its standard output cannot be written.

The reader of a pipe may go away, as `head` does, and a disk may fill up. Either makes every later
`print` raise, in the middle of a run whose result files are not written yet. Inside `guarded`,
such a write is dropped and remembered, and the exit code tells of it at the end.
"""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from coopcheck.base.errors import BadInputError

CLOSED_PIPE = 141  # the exit code that a shell reports for a program that SIGPIPE ended


class _ForgivingFile(io.FileIO):
    """Drops all that is written from the first failure on."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        if not self.failure:
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
        return len(data)


def output_failure() -> OSError | None:
    """Why standard output can no longer be written, or None while it can."""
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return raw.failure if isinstance(raw, _ForgivingFile) else None


def stop_if_unheard() -> None:
    """Ends a command whose only product is its output, once that output is being lost."""
    if output_failure():
        raise SystemExit(CLOSED_PIPE)


@contextmanager
def guarded() -> Iterator[None]:
    """Wraps a whole command, which ends by raising SystemExit."""
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)
    try:
        yield
    except SystemExit as ending:
        sys.stdout.flush()
        failure = output_failure()
        # A reader that went away chose to. Windows reports that as EINVAL.
        if not failure or failure.errno in (errno.EPIPE, errno.EINVAL):
            raise
        print(f"coopcheck: cannot write to standard output: {failure.strerror}", file=sys.stderr)
        if ending.code in (0, None, CLOSED_PIPE):
            raise SystemExit(BadInputError.exit_code) from None
        raise


def _forgiving(stream: TextIO | None) -> TextIO:
    if stream is None:  # it was closed before the program started
        return open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123
    if stream.isatty() and isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
        return stream
    raw = _ForgivingFile(stream.fileno(), "w", closefd=False)
    # A pipe on Windows is not UTF-8, so some characters need escapes.
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, "backslashreplace", line_buffering=True
    )
