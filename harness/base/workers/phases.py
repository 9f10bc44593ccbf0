"""Lets code deep in a worker say what it is about to do, in case that ends the process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.base.verdict import Phase

listeners: list[Callable[[Phase, str], None]] = []  # empty outside a worker


@contextmanager
def on_host(label: str) -> Iterator[None]:
    """For native code other than the driver, which must not get the blame."""
    for announce in listeners:
        announce(Phase.HOST, label)
    yield
    for announce in listeners:
        announce(Phase.HOST, "")
