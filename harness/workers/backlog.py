"""Items that wait for a worker."""

from collections.abc import Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Backlog(Generic[Item]):
    """Gives each lane a run of neighbours, which tend to share their costly pipelines."""

    def __init__(self, items: Sequence[Item], lanes: int) -> None:
        self._items = items
        self._runs = [range(len(items))] + [range(0)] * (lanes - 1)

    def __bool__(self) -> bool:
        return any(self._runs)

    def take(self, lane: int) -> Item:
        runs = self._runs
        if not runs[lane]:  # take over the far half of the longest run
            longest = runs.index(max(runs, key=len))
            half = len(runs[longest]) // 2
            runs[lane], runs[longest] = runs[longest][half:], runs[longest][:half]
        item, runs[lane] = self._items[runs[lane][0]], runs[lane][1:]
        return item
