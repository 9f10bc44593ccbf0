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
    """Yields the function that says how many steps are done. `already` of them took no time."""
    done = already
    with (_bar if console.is_terminal else _log_lines)(total, remark, already) as display:

        def advance(in_hand: float) -> None:
            display(min(total, done + in_hand))

        def show_done(count: int) -> None:
            nonlocal done
            done = count
            advance(0)

        phases.followers.append(advance)
        try:
            yield show_done
        finally:
            phases.followers.remove(advance)


@contextmanager
def _bar(total: int, remark: Callable[[], str], already: int) -> Iterator[Callable[[float], None]]:
    from rich import progress  # a run into a pipe starts sooner without it

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    words = progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, words, console=console, transient=True) as bar:
        task = bar.add_task("", total=total, completed=already)
        yield lambda reached: bar.update(task, completed=reached, description=remark())


@contextmanager
def _log_lines(
    total: int, remark: Callable[[], str], already: int
) -> Iterator[Callable[[float], None]]:
    started = logged = monotonic()

    def display(reached: float) -> None:
        nonlocal logged
        now = monotonic()
        if now - logged >= LOG_SECONDS and already < reached < total:
            logged = now
            left = timedelta(
                seconds=round((now - started) * (total - reached) / (reached - already))
            )
            parts = f"{int(reached):,} of {total:,} done", f"about {left} left", remark()
            print(", ".join(filter(None, parts)), file=sys.stderr, flush=True)

    yield display


def table(rows: Sequence[Sequence[object]], indent: int = 0, left: int = 1) -> list[str]:
    """Columns after the first `left` align right. Never wraps or cuts, whatever the width."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{{:{'<' if i < left else '>'}{width}}}" for i, width in enumerate(widths)]
    return [(" " * indent + "  ".join(formats).format(*row)).rstrip() for row in cells]
