"""Decides whether the program's synchronization orders one access before another.

The model is that of the Vulkan specification's chapter "Synchronization and Cache Control", under
"Execution and Memory Dependencies", and of its appendix "Memory Model", under "Location-Ordered":

- A write after a read needs an execution dependency.
- A write after a write also needs the first write to have been made available.
- A read after a write also needs the write to have been made visible to that type of access.

Every barrier, signal and wait is kept in one list, in an order in which the queues could have run
them. What an access is ordered before is worked out only when something conflicts with it, by
walking the list from the access on, and only as far as is needed. In a correct program that is
usually one step.

Once the host has waited for a command, it is finished. The signal made its writes available, and
every later submission makes them visible ("Availability, Visibility, and Domain Operations"). So
the list holds only what came after the oldest command that is not finished.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from coopcheck.dataflow import stages
from coopcheck.dataflow.accesses import MemoryAccess, Node, ranges_of
from coopcheck.dataflow.commands import Barrier, Dependency, Signal
from coopcheck.dataflow.ranges import EVERYTHING, NOTHING, Ranges
from coopcheck.dataflow.stages import AccessType

# If the host never waits, the older half of the list is taken to be finished at this length.
MAX_PENDING = 200_000
ANY_ACCESS = 2**64 - 1

Clock = dict[int, int]  # for each queue, a position: all that ran there before it has ended


class QueuedBarrier(NamedTuple):
    queue: int
    barrier: Barrier


class QueuedSignal(NamedTuple):
    queue: int
    signal: Signal
    is_event: bool


class QueuedWait(NamedTuple):
    queue: int
    signal: Signal
    signalled_at: int  # the position of the signal operation that ends it


SyncOperation = QueuedBarrier | QueuedSignal | QueuedWait


class _Signalled(NamedTuple):
    value: int
    position: int
    clock: Clock


@dataclass(slots=True)
class _Reach:
    """What the operations before `position` have done for one access."""

    position: int
    blocked: dict[int, int] = field(default_factory=dict)  # by queue, the stages that wait for it
    signals: dict[int, int] = field(default_factory=dict)  # the first position that covers it
    signalled_on: set[int] = field(default_factory=set)  # queues
    available: Ranges = NOTHING
    # By the queue, the stages and the access mask of a second access scope.
    visible: dict[tuple[int, int, int], Ranges] = field(default_factory=dict)
    last_barrier: int = -1  # the position of the last one that waited for it


class Ordering:
    """Is told of synchronization as the queues run it, and answers questions about accesses."""

    def __init__(self) -> None:
        self._operations: list[SyncOperation] = []
        self._first = 0  # the position of the first of those
        self._reaches: dict[MemoryAccess, _Reach] = {}
        self._signalled: dict[int, list[_Signalled]] = {}
        self._timeline_values: dict[int, int] = {}
        self._waited: dict[int, Clock] = defaultdict(dict)  # what each queue has waited for
        self._last_node: dict[int, int] = {}  # by queue, its position
        self.finished: Clock = {}

    @property
    def position(self) -> int:
        return self._first + len(self._operations)

    @property
    def is_full(self) -> bool:
        return len(self._operations) >= MAX_PENDING

    def add_node(self, queue: int) -> int:
        """Returns the position of a command that runs now."""
        self.finished.setdefault(queue, self.position)
        if self._last_node.get(queue, -1) < self.finished[queue]:
            self.finished[queue] = self.position  # The queue was idle, and needs nothing older.
        self._last_node[queue] = self.position
        return self.position

    def is_finished(self, node: Node) -> bool:
        return node.queue is None or node.position < self.finished[node.queue]

    def add_barrier(self, queue: int, barrier: Barrier) -> None:
        self._operations.append(QueuedBarrier(queue, barrier))

    def add_signal(self, queue: int, signal: Signal, is_event: bool = False) -> None:
        self._operations.append(QueuedSignal(queue, signal, is_event))
        self._note_signal(signal, self._waited[queue] | {queue: self.position})

    def add_host_signal(self, signal: Signal) -> None:
        self._note_signal(signal, {})

    def has_reached(self, signal: Signal) -> bool:
        """Whether a timeline semaphore has been given this value, or a higher one."""
        return (signal.value or 0) <= self._timeline_values.get(signal.id, 0)

    def add_wait(self, queue: int, signal: Signal) -> None:
        if signalled := self._signal_for(signal):
            self._operations.append(QueuedWait(queue, signal, signalled.position))
            self._waited[queue] = latest(self._waited[queue], signalled.clock)

    def clock_of(self, signals: Iterable[Signal], queues: Iterable[int]) -> Clock:
        """What has ended once these are signalled or idle."""
        clock: Clock = {}
        for queue in queues:
            # Waiting for a queue is the same as submitting a fence to it, and waiting for that.
            self._operations.append(QueuedSignal(queue, Signal(-1), False))
            clock = latest(clock, self._waited[queue] | {queue: self.position})
        for signalled in filter(None, map(self._signal_for, signals)):
            clock = latest(clock, signalled.clock)
        return clock

    def clock_of_all(self) -> Clock:
        return self.clock_of((), list(self.finished))

    def clock_of_older_half(self) -> Clock:
        return dict.fromkeys(self.finished, self.position - len(self._operations) // 2)

    def finish(self, clock: Clock) -> None:
        """Takes these commands to be finished, and forgets what only they needed."""
        self.finished = latest(self.finished, clock)
        busy = [queue for queue, last in self._last_node.items() if last >= self.finished[queue]]
        first = min((self.finished[queue] for queue in busy), default=self.position)
        if first > self._first:
            del self._operations[: first - self._first]
            self._first = first
        self._reaches = {a: r for a, r in self._reaches.items() if not self.is_finished(a.node)}
        for id, history in list(self._signalled.items()):
            # The last of the old signals stays, so that a wait for its value ends with it.
            while len(history) > 1 and history[1].position <= self._first:
                del history[0]
            if history[-1].position <= self._first and id not in self._timeline_values:
                del self._signalled[id]

    def start_transition(self, access: MemoryAccess, dependency: Dependency) -> None:
        """A layout transition is available at once, and visible to its barrier's second scope."""
        assert access.node.queue is not None
        reach = self._reaches[access] = _Reach(access.node.position, available=EVERYTHING)
        reach.blocked[access.node.queue] = stages.second_scope(dependency.dst_stages)
        reach.visible[access.node.queue, dependency.dst_stages, dependency.dst_access] = EVERYTHING

    def unordered(self, earlier: MemoryAccess, later: MemoryAccess, ranges: Ranges) -> Ranges:
        """Those of the bytes on which nothing orders the two. The later one is running now."""
        if self.is_finished(earlier.node):
            return NOTHING
        reach = self._reach_of(earlier)
        while len(ranges := ranges - _ordered(earlier, reach, later)):
            if not self._advance(earlier, reach):
                break
        return ranges

    def hidden_from_host(self, write: MemoryAccess, ranges: Ranges) -> Ranges:
        """Those of the bytes that no barrier so far makes visible to the host."""
        reach = self._reach_of(write)
        while self._advance(write, reach):
            pass
        return ranges - _visible(reach, None, stages.HOST_READ)

    def since(self, node: Node) -> Iterator[SyncOperation]:
        """The operations after a node that is not finished, the latest first."""
        places = range(len(self._operations) - 1, node.position - self._first - 1, -1)
        return (self._operations[place] for place in places)

    def _note_signal(self, signal: Signal, clock: Clock) -> None:
        if signal.value is None:
            self._signalled[signal.id] = [_Signalled(0, self.position, clock)]
            return
        # A timeline's values only rise, so a signal also stands for all those before it.
        history = self._signalled.setdefault(signal.id, [])
        if history:
            clock = latest(clock, history[-1].clock)
        history.append(_Signalled(signal.value, self.position, clock))
        highest = self._timeline_values.get(signal.id, 0)
        self._timeline_values[signal.id] = max(highest, signal.value)

    def _signal_for(self, signal: Signal) -> _Signalled | None:
        """The first signal operation that ends a wait for this. Only that one is certain."""
        found = None
        for each in reversed(self._signalled.get(signal.id, ())):
            if each.value < (signal.value or 0):
                break
            found = each
        return found

    def _reach_of(self, access: MemoryAccess) -> _Reach:
        if access not in self._reaches:
            self._reaches[access] = _Reach(access.node.position)
            if access.node.shader.is_coherent:
                self._reaches[access].available = EVERYTHING
        return self._reaches[access]

    def _advance(self, access: MemoryAccess, reach: _Reach) -> bool:
        """Walks on past the next operation that waits for the access. False if there is none."""
        for position in range(reach.position, self.position):
            reach.position = position + 1
            if _apply(self._operations[position - self._first], position + 1, access, reach):
                return True
        return False


def latest(first: Clock, second: Clock) -> Clock:
    return first | {queue: max(at, first.get(queue, 0)) for queue, at in second.items()}


def _apply(operation: SyncOperation, position: int, access: MemoryAccess, reach: _Reach) -> bool:
    """Returns whether the access is in the operation's first synchronization scope.

    `position` is that of the commands that follow the operation.
    """
    queue = operation.queue
    # An operation waits for the access if it waits for its stage, or for a stage that an earlier
    # operation has blocked until the access ends. The latter is an execution dependency chain.
    behind = reach.blocked.get(queue, 0)
    if queue == access.node.queue:
        behind |= access.type.stage
    match operation:
        case QueuedBarrier(_, barrier):
            if barrier.events and not any(event in reach.signals for event in barrier.events):
                return False
            waiting = [d for d in barrier.dependencies if behind & stages.first_scope(d.src_stages)]
            if waiting:
                reach.last_barrier = position
                _apply_dependencies(waiting, queue, access, reach)
            return bool(waiting)
        case QueuedSignal(_, signal, is_event):
            # "Signal operation order": a signal follows all earlier signals on its queue.
            follows_signal = not is_event and queue in reach.signalled_on
            if not (follows_signal or behind & stages.first_scope(signal.stages)):
                return False
            reach.signals.setdefault(signal.id, position)
            if not is_event:  # "Semaphore Signaling": its first access scope is all memory.
                reach.signalled_on.add(queue)
                reach.available = EVERYTHING
            return True
        case QueuedWait(_, signal, signalled_at):
            if reach.signals.get(signal.id, position) > signalled_at:
                return False
            # "Semaphore Waiting": its second access scope is all memory.
            blocked = stages.second_scope(signal.stages)
            reach.blocked[queue] = reach.blocked.get(queue, 0) | blocked | stages.BOTTOM_OF_PIPE
            reach.visible[queue, blocked, ANY_ACCESS] = EVERYTHING
            return True


def _apply_dependencies(
    waiting: list[Dependency], queue: int, access: MemoryAccess, to: _Reach
) -> None:
    for each in waiting:
        to.blocked[queue] = to.blocked.get(queue, 0) | stages.second_scope(each.dst_stages)
    if not access.type.is_write:
        return
    # A buffer's or an image's barrier limits the access scopes, and not the execution dependency.
    covering = [
        (each, ranges_of(each.span) if each.span else EVERYTHING)
        for each in waiting
        if not each.span or each.span.allocation == access.span.allocation
    ]
    for each, covered in covering:
        if stages.in_access_scope(access.type, each.src_stages, each.src_access):
            to.available = _united(to.available, covered)
    for each, covered in covering:
        scope = queue, each.dst_stages, each.dst_access
        to.visible[scope] = _united(to.visible.get(scope, NOTHING), to.available & covered)


def _ordered(earlier: MemoryAccess, reach: _Reach, later: MemoryAccess) -> Ranges:
    """The bytes on which the operations that were walked so far order the two accesses."""
    assert later.node.queue is not None
    if later.type is stages.TRANSITION:
        # "Image Layout Transitions": it runs inside its barrier, after the availability operations.
        is_blocked = reach.last_barrier == later.node.position
    else:
        is_blocked = bool(reach.blocked.get(later.node.queue, 0) & later.type.stage)
    if not is_blocked:
        return NOTHING
    if not earlier.type.is_write:
        return EVERYTHING
    if later.type.is_write or later.node.shader.is_coherent:
        return reach.available
    return _visible(reach, later.node.queue, later.type)


def _visible(reach: _Reach, queue: int | None, access: AccessType) -> Ranges:
    found = NOTHING
    for (on_queue, stage_mask, access_mask), ranges in reach.visible.items():
        if queue in (None, on_queue) and stages.in_access_scope(access, stage_mask, access_mask):
            found = _united(found, ranges)
    return found


def _united(first: Ranges, second: Ranges) -> Ranges:
    return first if first is EVERYTHING else first | second
