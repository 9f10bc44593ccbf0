"""The terminal: colour and a progress bar where there is one, plain text in a pipe."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from coopcheck.base.text import printable
from coopcheck.base.workers import phases

LOG_SECONDS = 30  # between the lines that stand for the bar in a log

# No markup, emoji or highlighting: ids and compiler messages are the user's text.
console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def show(lines: Iterable[str | Text]) -> None:
    for line in lines:
        text = Text(line) if isinstance(line, str) else line
        text.plain = printable(text.plain)
        console.print(text)


def from_here(line: str) -> str:
    """With the paths under the working directory made relative."""
    return re.sub(rf"(?<!\S){re.escape(f'{Path.cwd()}{os.sep}')}", "", line)


@contextmanager
def progress(
    total: int, remark: Callable[[], str] = str, already: int = 0
) -> Iterator[Callable[[int], None]]:
    """Yields the function that says how many steps are done. `already` took no time."""
    words = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), words
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("", total=total, completed=already)
    started = logged = monotonic()
    done = already

    def advance(in_hand: float) -> None:
        nonlocal logged
        reached, now = min(total, done + in_hand), monotonic()
        bar.update(task, completed=reached, description=remark())
        if bar.disable and now - logged >= LOG_SECONDS and already < reached < total:
            logged = now
            left = timedelta(
                seconds=round((now - started) * (total - reached) / (reached - already))
            )
            parts = f"{done:,} of {total:,} done", f"about {left} left", remark()
            print(", ".join(filter(None, parts)), file=sys.stderr, flush=True)

    def show_done(count: int) -> None:
        nonlocal done
        done = count
        advance(0)

    phases.followers.append(advance)
    try:
        with bar:
            yield show_done
    finally:
        phases.followers.remove(advance)


def table(rows: Sequence[Sequence[object]], indent: int = 0, left: int = 1) -> list[str]:
    """Columns after the first `left` align right. Never wraps or cuts, whatever the width."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{{:{'<' if i < left else '>'}{width}}}" for i, width in enumerate(widths)]
    return [(" " * indent + "  ".join(formats).format(*row)).rstrip() for row in cells]
