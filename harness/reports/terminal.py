"""The terminal: colour and a progress bar where there is one, plain text in a pipe."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

# No markup, emoji or highlighting: ids and compiler messages are the user's text.
console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def show(lines: Iterable[str | Text]) -> None:
    for line in lines:
        console.print(line)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Yields the function that says how many steps are done."""
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)


def table(rows: Sequence[Sequence[object]], indent: int = 0, left: int = 1) -> list[str]:
    """Columns after the first `left` align right. Never wraps or cuts, whatever the width."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{{:{'<' if i < left else '>'}{width}}}" for i, width in enumerate(widths)]
    return [(" " * indent + "  ".join(formats).format(*row)).rstrip() for row in cells]
