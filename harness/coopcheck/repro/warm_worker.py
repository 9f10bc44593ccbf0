"""One worker that serves call after call, and is replaced when it dies or hangs."""

import math
import queue
import time
from typing import Any, Self

from coopcheck.base.workers.phases import Phase
from coopcheck.base.workers.pool import Item, Loss, Task, Value
from coopcheck.base.workers.process import Events, Launch, Worker

FOR_EVER = 10**6  # seconds; a lock takes no infinity


class WarmWorker:
    def __init__(self, launch: Launch, timeout: float) -> None:
        self._launch, self._timeout = launch, timeout
        self._events: Events = queue.SimpleQueue()
        self._worker: Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._worker:
            self._worker.stop()
        self._worker = None

    def call(
        self,
        task: Task[Item, Value],
        item: Item,
        deadline: float = math.inf,
        patience: float = math.inf,
    ) -> Value | Loss:
        """Raises TimeoutError at the deadline, which is by `time.monotonic`.

        `patience` is the timeout for each stretch of work on the host.
        """
        if time.monotonic() >= deadline:
            raise TimeoutError
        worker = self._worker = self._worker or Worker(self._launch, self._events)
        try:
            worker.send(task, item)
            value: Value | Loss = self._answer(worker, deadline, patience)
        except KeyboardInterrupt:  # its answer must not be taken for that to the next call
            self.__exit__()
            raise
        return value

    def _answer(self, worker: Worker, deadline: float, patience: float) -> Any:
        phase, label, since = Phase.HOST, "", time.monotonic()
        while True:
            limit = patience if phase == Phase.HOST else self._timeout
            left = min(deadline, since + limit) - time.monotonic()
            try:
                sender, (kind, payload) = self._events.get(timeout=min(max(0, left), FOR_EVER))
            except queue.Empty:
                self.__exit__()
                if deadline < since + limit:
                    raise TimeoutError from None
                return Loss(True, phase, label, f"no answer within {limit:g} s")
            if sender is not worker:
                continue
            if kind == "phase":
                (phase, label), since = payload, time.monotonic()
            elif kind == "raised":
                raise payload
            elif kind == "done":
                return payload
            elif kind == "ended":
                cause = worker.cause_of_death()
                self.__exit__()
                return Loss(False, phase, label, cause)
