"""One module per command. Each takes parsed options, prints, and returns the exit code."""

import sys

from coopcheck.base.text import printable


def notify(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
