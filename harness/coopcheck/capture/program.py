"""Runs the user's program, with its own input, output and signals."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from coopcheck.base.errors import BadInputError

POLL_SECONDS = 0.1
GRACE_SECONDS = 5  # between asking the program to end, and killing it
_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_PASSED_ON = (*_ENDING, "SIGUSR1", "SIGUSR2")


class RunningProgram:
    """A thread watches it, so that it is stopped in time whatever the caller is doing."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], stop_after: float | None
    ) -> None:
        try:
            # Descriptors that we inherited are the program's too; our own are never inheritable.
            self._child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise BadInputError(f"{command[0]}: cannot run it: {error.strerror}") from error
        self.has_ended = threading.Event()
        self.interruptions: list[int] = []  # the signals by which the user asked for an end
        self._deadline = time.monotonic() + (stop_after or float("inf"))
        self._was_terminated = False

    @property
    def status(self) -> int:
        return self._child.returncode

    @property
    def was_stopped(self) -> bool:
        """Whether it was told to end, by us or by the user."""
        return self._was_terminated or bool(self.interruptions)

    def stop(self) -> None:
        if not self._was_terminated:
            self._deadline = 0

    def watch(self, meanwhile: Callable[[], None]) -> None:
        """Returns when the program has ended."""
        while self._child.poll() is None:
            meanwhile()
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(POLL_SECONDS)
            if self._child.poll() is None and time.monotonic() > self._deadline:
                if self._was_terminated:
                    self._child.kill()
                self._was_terminated = True
                self._child.terminate()
                self._deadline = time.monotonic() + GRACE_SECONDS
        self.has_ended.set()

    @contextmanager
    def passing_signals(self, on_interruption: Callable[[], None]) -> Iterator[None]:
        """Only the main thread may enter this."""

        def pass_on(number: int, _: object) -> None:
            name = signal.Signals(number).name
            if name in _ENDING:
                self.interruptions.append(number)
            is_from_keyboard = name in ("SIGINT", "SIGQUIT") and _has_keyboard()
            if not is_from_keyboard:  # the terminal sends those to the program as well
                self._child.send_signal(number)
            if name in _ENDING:
                on_interruption()

        with ExitStack() as handlers:
            for number in (getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)):
                handlers.callback(signal.signal, number, signal.signal(number, pass_on))
            yield


def _has_keyboard() -> bool:
    if sys.platform == "win32":
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
