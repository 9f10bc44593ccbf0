"""The parent's handle on one worker process."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from typing import Any

# "phase", "advanced", "done" or "raised" from the worker; "ended" once it has gone.
Message = tuple[str, Any]
Events = queue.SimpleQueue[tuple["Worker | None", Message]]  # with None, "fed" from a feed

LAST_WORDS_BYTES = 600
OUT_OF_MEMORY = 71  # the exit code of a worker that got a MemoryError


@dataclass(frozen=True)
class Launch:
    environment: dict[str, str] = field(default_factory=dict)  # on top of this process's
    libraries: tuple[str, ...] = ()  # loaded before anything else


class Worker:
    def __init__(self, launch: Launch, events: Events) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in stop)
        self._process = subprocess.Popen(
            # -P: a file in the user's working directory must not shadow a module.
            [sys.executable, "-P", "-m", "coopcheck.base.workers.serve", *launch.libraries],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, **launch.environment},
            # Ctrl-C is for the parent alone; in a worker it would look like a crash.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._log_start = 0
        self.events = events  # those of whoever has it now
        threading.Thread(target=self._relay, daemon=True).start()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def send(self, task: object, item: object) -> None:
        assert self._process.stdin
        self._log_start = os.fstat(self._log.fileno()).st_size
        with contextlib.suppress(OSError):  # it has died, and the relay reports that
            # Twice, so that the worker's listening thread need not import the task's modules.
            pickle.dump(pickle.dumps((task, item)), self._process.stdin)
            self._process.stdin.flush()

    def ran_out_of_memory(self) -> bool:
        """Call it once it has ended. No crash raises SIGKILL; a system short of memory does."""
        return self._process.wait() in (OUT_OF_MEMORY, -9)

    def cause_of_death(self) -> str:
        code = self._process.wait()
        if code == OUT_OF_MEMORY:
            return "out of memory"
        if code < 0:
            cause = f"{signal.strsignal(-code)} (signal {-code})".lower()
        else:
            cause = f"exit code {code:#x}" if code > 255 else f"exit code {code}"
        end = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(self._log_start, end - LAST_WORDS_BYTES))
        said = self._log.read().decode(errors="replace").strip()
        return f"{cause}: {said}" if said else cause

    def stop(self) -> None:
        assert self._process.stdin
        self._process.kill()
        # A process stuck in a kernel driver may outlive even a kill; the run must go on.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._log.close()

    def _relay(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            try:
                while True:
                    message = pickle.load(pipe)
                    self.events.put((self, message))
            except (EOFError, pickle.UnpicklingError):
                self.events.put((self, ("ended", None)))
