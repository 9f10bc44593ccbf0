"""The worker's side: `python -m coopcheck.base.workers.serve [LIBRARY...]`.

Tasks arrive pickled on standard input, and messages leave pickled on standard output.
"""

import ctypes
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from typing import IO, NoReturn

from coopcheck.base.errors import CoopcheckError
from coopcheck.base.workers import phases
from coopcheck.base.workers.phases import Phase
from coopcheck.base.workers.process import OUT_OF_MEMORY

PROGRESS_SECONDS = 0.25


def serve(libraries: list[str]) -> NoReturn:
    # Move the pipes aside, so that a driver that prints cannot corrupt them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # Before any task imports numpy, which would bring in the system's older C++ library.
    for library in libraries:
        ctypes.CDLL(library)

    def send(*message: object) -> None:
        outgoing.write(pickle.dumps(message))
        outgoing.flush()

    def announce(phase: Phase, label: str) -> None:
        send("phase", (phase, label))

    due = 0.0

    def advance(fraction: float) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + PROGRESS_SECONDS
            send("advanced", fraction)

    phases.listeners.append(announce)
    phases.followers.append(advance)
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(incoming, tasks), daemon=True).start()
    while True:
        try:
            task, item = pickle.loads(tasks.get())
            send("done", task(announce, item))
        except CoopcheckError as error:
            send("raised", error)
        except MemoryError:
            sys.exit(OUT_OF_MEMORY)
        except Exception:
            send("raised", RuntimeError(f"a worker failed:\n{traceback.format_exc()}"))


def _receive(incoming: IO[bytes], tasks: queue.SimpleQueue[bytes]) -> None:
    try:
        while True:
            tasks.put(pickle.load(incoming))
    finally:
        os._exit(0)  # the parent has gone, however it ended; the main thread may be hung


if __name__ == "__main__":
    serve(sys.argv[1:])
