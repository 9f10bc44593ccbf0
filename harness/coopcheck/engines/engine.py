"""The interface of an engine, which is whatever executes a dispatch, and its errors."""

from typing import Protocol

from coopcheck.model.dispatch import Dispatch
from coopcheck.model.outcome import Outcome


class Engine(Protocol):
    def run(self, dispatch: Dispatch) -> Outcome:
        """Raises RefusalError for a dispatch that it cannot execute."""


class RefusalError(Exception):
    """Names what an engine cannot execute."""


class UnfinishedError(RefusalError):
    """The interpreter began the dispatch and could not finish it, so it might hang a device."""


class ValidationError(Exception):
    """The validation layer objected; the arguments are its messages."""
