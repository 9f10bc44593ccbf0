"""Puts submitted commands in an order in which the queues could have run them.

That is the order of submission, except that a batch may wait for a value of a timeline semaphore
that is signalled only later, by another queue or by the host. Such a batch is held back until
then, with all that follows it on its queue.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator

from coopcheck.dataflow.accesses import Footprint
from coopcheck.dataflow.commands import BatchEnd, BatchStart, Command, HostWait, Signal

MAX_HELD = 100_000

Queued = tuple[Command, Footprint | None]


class Queues:
    def __init__(self, has_reached: Callable[[Signal], bool]) -> None:
        self._has_reached = has_reached
        self._held: dict[int, deque[Queued]] = {}
        self._promised: Counter[tuple[int, int]] = Counter()  # held signals, by queue and id

    @property
    def held(self) -> int:
        return sum(map(len, self._held.values()))

    def add(self, queue: int, command: Command, footprint: Footprint | None) -> None:
        self._held.setdefault(queue, deque()).append((command, footprint))
        if isinstance(command, BatchEnd):
            self._promised.update((queue, signal.id) for signal in command.signals)

    def runnable(self, is_forced: bool = False) -> Iterator[tuple[int, Queued]]:
        """Yields what can run, with its queue. The caller runs each before it takes the next."""
        while (queue := self._next_queue(is_forced)) is not None:
            queued = self._held[queue].popleft()
            if not self._held[queue]:
                del self._held[queue]
            if isinstance(queued[0], BatchEnd):
                self._promised -= Counter((queue, signal.id) for signal in queued[0].signals)
            yield queue, queued

    def has_missed_a_signal(self, wait: HostWait) -> bool:
        """Whether the host saw held work end, so that something outside the log let it run."""
        promised = {id for _, id in self._promised}
        return any(queue in self._held for queue in wait.queues) or any(
            signal.id in promised and (signal.value is None or not self._has_reached(signal))
            for signal in wait.signals
        )

    def _next_queue(self, is_forced: bool) -> int | None:
        for queue, held in self._held.items():
            command = held[0][0]
            waits = command.waits if isinstance(command, BatchStart) else ()
            if not any(self._blocks(signal, queue) for signal in waits):
                return queue
        return next(iter(self._held), None) if is_forced else None

    def _blocks(self, signal: Signal, queue: int) -> bool:
        if signal.value is not None:
            return not self._has_reached(signal)
        return any(id == signal.id and other != queue for other, id in self._promised)
