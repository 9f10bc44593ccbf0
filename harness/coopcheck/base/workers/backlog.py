"""Items that wait for a worker."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Backlog(Generic[Item]):
    """Gives each lane a run of neighbours, which tend to share their costly pipelines.

    Slow items go first, each to whichever lane asks, so that none is left for the end. Heavy ones
    take much memory, so one lane has them in turn, unless the others have nothing else to do.
    """

    def __init__(
        self,
        items: Sequence[Item],
        lanes: int,
        is_slow: Callable[[Item], bool] = lambda item: False,
        is_heavy: Callable[[Item], bool] = lambda item: False,
    ) -> None:
        self._heavy = deque(item for item in items if is_heavy(item))
        items = [item for item in items if not is_heavy(item)]
        self._slow = deque(item for item in items if is_slow(item))
        self._items = [item for item in items if not is_slow(item)]
        self._runs = [range(len(self._items))] + [range(0)] * (lanes - 1)

    def __bool__(self) -> bool:
        return bool(self._heavy or self._slow) or any(self._runs)

    def take(self, lane: int) -> Item:
        if self._heavy and (lane == 0 or not (self._slow or any(self._runs))):
            return self._heavy.popleft()
        if self._slow:
            return self._slow.popleft()
        runs = self._runs
        if not runs[lane]:  # take over the far half of the longest run
            longest = runs.index(max(runs, key=len))
            half = len(runs[longest]) // 2
            runs[lane], runs[longest] = runs[longest][half:], runs[longest][:half]
        item, runs[lane] = self._items[runs[lane][0]], runs[lane][1:]
        return item
