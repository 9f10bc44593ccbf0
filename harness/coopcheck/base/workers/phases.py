"""Lets code deep in a worker say what it is about to do, and how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum


class Phase(StrEnum):
    HOST = "host"
    DEVICE_QUERY = "device query"
    PIPELINE_CREATION = "pipeline creation"
    DISPATCH = "dispatch"
    DEVICE_LOST = "device lost"


LOCATING = "locating the fault"  # the label under which variants of a shader run

listeners: list[Callable[[Phase, str], None]] = []  # empty outside a worker
followers: list[Callable[[float], None]] = []  # a worker's pipe, or the parent's progress bar


@contextmanager
def on_host(label: str) -> Iterator[None]:
    """For native code other than the driver, which must not get the blame if the process ends."""
    for announce in listeners:
        announce(Phase.HOST, label)
    yield
    for announce in listeners:
        announce(Phase.HOST, "")


def advance(fraction: float) -> None:
    """How much of the task in hand is done. In the parent, the sum over all such tasks."""
    for follow in followers:
        follow(fraction)
