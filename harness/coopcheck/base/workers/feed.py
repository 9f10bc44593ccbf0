"""Items that another thread supplies while the workers run."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Feed(Generic[Item]):
    """Hands out items in the order of their arrival. Any thread may call any method.

    Each item has a weight, which stands for the memory that working on it takes. The next item is
    held back while it would take the items in hand past `capacity`, unless there is none in hand.
    """

    def __init__(self, capacity: int) -> None:
        self.is_open = True  # more items may come
        self.is_cancelled = False  # the items in hand are not wanted either
        self.on_change: Callable[[], None] = lambda: None
        self._capacity = capacity
        self._waiting: deque[tuple[Item, int]] = deque()
        self._in_hand: dict[int, int] = {}  # the weights, by the items' identities
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        """Whether an item can be taken at this moment."""
        with self._lock:
            if not self._waiting:
                return False
            weight = self._waiting[0][1] + sum(self._in_hand.values())
            return not self._in_hand or weight <= self._capacity

    def put(self, item: Item, weight: int) -> None:
        with self._lock:
            self._waiting.append((item, weight))
        self.on_change()

    def take(self, lane: int) -> Item:
        with self._lock:
            item, weight = self._waiting.popleft()
            self._in_hand[id(item)] = weight
            return item

    def finish(self, item: Item) -> None:
        with self._lock:
            del self._in_hand[id(item)]

    def close(self) -> None:
        self.is_open = False
        self.on_change()

    def cancel(self) -> None:
        self.is_cancelled = True
        self.close()
