"""One module per command. Each takes parsed options, prints, and returns the exit code."""

import sys


def notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
