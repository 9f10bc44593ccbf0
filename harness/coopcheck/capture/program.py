"""Runs the user's program, with its own input, output and signals."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from coopcheck.base.errors import BadInputError

POLL_SECONDS = 0.03
GRACE_SECONDS = 5  # between asking the program to end, and killing it
_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    stop_after: float | None,
    meanwhile: Callable[[], None],
) -> tuple[int, bool]:
    """Its exit status, and whether it was told to end."""
    try:
        # Descriptors that we inherited are the program's too; our own are never inheritable.
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise BadInputError(f"{command[0]}: cannot run it: {error.strerror}") from error
    deadline, is_overdue = time.monotonic() + (stop_after or float("inf")), False
    with child, _passing_signals_to(child) as received:
        while child.poll() is None:
            meanwhile()
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_SECONDS)
            if child.poll() is None and time.monotonic() > deadline:
                child.kill() if is_overdue else child.terminate()
                deadline, is_overdue = time.monotonic() + GRACE_SECONDS, True
    return child.returncode, is_overdue or -child.returncode in received


@contextmanager
def _passing_signals_to(child: "subprocess.Popen[bytes]") -> Iterator[list[int]]:
    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        is_from_keyboard = signal.Signals(number).name in ("SIGINT", "SIGQUIT") and _has_keyboard()
        if not is_from_keyboard:  # the terminal sends those to the program as well
            child.send_signal(number)

    with ExitStack() as handlers:
        for number in (getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)):
            handlers.callback(signal.signal, number, signal.signal(number, pass_on))
        yield received


def _has_keyboard() -> bool:
    if sys.platform == "win32":
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
