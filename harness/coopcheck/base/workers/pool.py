"""Spreads items over workers, keeps the clock, and replaces a worker that dies or hangs."""

import math
import queue
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

from coopcheck.base.errors import CoopcheckError
from coopcheck.base.workers import phases
from coopcheck.base.workers.backlog import Backlog
from coopcheck.base.workers.feed import Feed
from coopcheck.base.workers.phases import Phase
from coopcheck.base.workers.process import Events, Launch, Worker

Item = TypeVar("Item")
Value = TypeVar("Value")
Task = Callable[[Callable[[Phase, str], None], Item], Value]

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Loss:
    """Stands in for the value of a task whose worker did not come back."""

    timed_out: bool  # otherwise it crashed
    phase: Phase
    label: str
    cause: str
    is_out_of_memory: bool = False  # of the host, so the task's subject is not to blame

    @property
    def name(self) -> str:
        return "timeout" if self.timed_out else "crash"

    def __str__(self) -> str:
        where = f"{self.phase}, {self.label}" if self.label else self.phase
        return f"{self.cause} ({where})"


@dataclass
class _Assignment(Generic[Item]):
    item: Item
    lane: int
    phase: Phase = Phase.HOST
    label: str = ""
    deadline: float = math.inf
    fraction: float = 0


def run_tasks(
    task: Task[Item, Value],
    items: Sequence[Item] | Feed[Item],
    launch: Launch,
    workers: int,
    timeout: float,
    fresh: bool = False,
    starting: Callable[[Item], None] = lambda item: None,
    is_slow: Callable[[Item], bool] = lambda item: False,
    spare: list[Worker] | None = None,
    is_heavy: Callable[[Item], bool] = lambda item: False,
) -> Generator[tuple[Item, Value | Loss]]:
    """Yields in order of completion. Closing the generator ends every worker.

    The timeout applies to each phase that a task announces, except work on the host. With
    `fresh`, no worker takes a second item. Otherwise workers of this `launch` are taken from
    `spare`, and left there for the next call. A feed is followed until it is closed.
    """
    events: Events = queue.SimpleQueue()
    feed = items if isinstance(items, Feed) else None
    waiting: Feed[Item] | Backlog[Item]
    if isinstance(items, Feed):
        waiting, items.on_change = items, lambda: events.put((None, ("fed", None)))
    else:
        waiting = Backlog(items, workers, is_slow, is_heavy)
    busy: dict[Worker, _Assignment[Item]] = {}

    def has_work() -> bool:
        if feed is None:
            return bool(waiting or busy)
        return not feed.is_cancelled and (feed.is_open or bool(waiting or busy))

    def idle_lanes() -> set[int]:
        return set(range(workers)) - {work.lane for work in busy.values()}

    def assign(worker: Worker) -> None:
        lane = busy[worker].lane if worker in busy else min(idle_lanes())
        busy[worker] = _Assignment(waiting.take(lane), lane)
        starting(busy[worker].item)
        worker.send(task, busy[worker].item)

    def dismiss(worker: Worker) -> None:
        worker.stop()
        del busy[worker]

    def hire() -> Worker:
        while spare and not fresh:
            worker = spare.pop()
            worker.events = events
            if not worker.has_ended:
                return worker
            worker.stop()
        return Worker(launch, events)

    def release(worker: Worker) -> None:
        if spare is None or fresh:
            worker.stop()
        else:
            spare.append(worker)
        del busy[worker]

    try:
        while has_work():
            while waiting and len(busy) < workers:
                assign(hire())
            try:
                overdue = min(busy, key=lambda worker: busy[worker].deadline, default=None)
                is_late = overdue is not None and busy[overdue].deadline < time.monotonic()
                # Messages that are already here count first: the parent may be the slow one.
                worker, (kind, payload) = events.get(not is_late, POLL_SECONDS)
            except queue.Empty:
                if not is_late:
                    continue
                worker, kind = overdue, "late"
            if worker is None or (work := busy.get(worker)) is None:
                continue
            if feed is not None and kind not in ("phase", "advanced"):
                feed.finish(work.item)

            if kind == "phase":
                work.phase, work.label = payload
                limit = math.inf if work.phase == Phase.HOST else timeout
                work.deadline = time.monotonic() + limit
            elif kind == "advanced":
                work.fraction = payload
                phases.advance(sum(each.fraction for each in busy.values()))
            elif kind == "raised":
                if isinstance(payload, CoopcheckError):
                    release(worker)
                else:
                    dismiss(worker)
                raise payload
            elif kind == "done":
                if waiting and not fresh:
                    assign(worker)
                else:
                    release(worker)
                yield work.item, payload
            else:
                if kind == "late":
                    loss = Loss(True, work.phase, work.label, f"no answer within {timeout:g} s")
                else:
                    cause = worker.cause_of_death()
                    loss = Loss(False, work.phase, work.label, cause, worker.ran_out_of_memory())
                dismiss(worker)
                yield work.item, loss
    finally:
        for worker in busy:
            worker.stop()


def run_task(
    task: Task[Item, Value],
    item: Item,
    launch: Launch,
    timeout: float,
    spare: list[Worker] | None = None,
) -> Value | Loss:
    with closing(run_tasks(task, [item], launch, 1, timeout, spare=spare)) as outcomes:
        return next(outcomes)[1]
