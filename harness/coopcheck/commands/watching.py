"""--watch: a command again whenever one of its files is saved."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from coopcheck.base.errors import CoopcheckError
from coopcheck.base.streams import stop_if_unheard
from coopcheck.commands import notify
from coopcheck.reports.terminal import show

POLL_SECONDS = 0.1


def watch(once: Callable[[], object], files: Callable[[], Iterable[Path]]) -> NoReturn:
    """Ends with Ctrl-C. `files` is asked after each round, and they need not exist."""
    while True:
        started = time.time()
        try:
            once()
        except CoopcheckError as error:
            notify(f"coopcheck: {error}")
        stop_if_unheard()
        watched = list(files())
        seen = _stamps(watched)
        saved_meanwhile = any(started < stamp <= time.time() for stamp in seen)
        show(["", "Watching for changes. Press Ctrl-C to stop.", ""])
        while not saved_meanwhile and _stamps(watched) == seen:
            time.sleep(POLL_SECONDS)
        time.sleep(POLL_SECONDS)  # editors save in more than one step


def _stamps(files: Iterable[Path]) -> list[float]:
    def stamp(file: Path) -> float:
        try:
            return file.stat().st_mtime
        except OSError:  # not there yet, or in the middle of being replaced
            return 0

    return [stamp(file) for file in files]
