"""Cases as pytest's tests. Only the plugin imports this."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from coopcheck.api.device import OpenDevice
from coopcheck.base.errors import BadInputError, CoopcheckError, NothingTestedError
from coopcheck.loading.cases import load_cases
from coopcheck.model.case import Case
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.reports.case_view import gist, report


class CollectedFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = load_cases([self.path], suite="full")
        except BadInputError as error:
            raise self.CollectError(str(error)) from error
        for case in cases:
            yield CaseItem.from_parent(self, name=case.id, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **rest: Any) -> None:
        super().__init__(**rest)
        self.case = case

    def runtest(self) -> None:
        device = self.config.getoption("coopcheck_device")
        with skipping_without_device(device):
            opened = OpenDevice.on(device)
        try:
            result = opened.check(self.case)
        except CoopcheckError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        require_as_expected(result, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        line = self.case.source.rpartition(":")[2]
        return self.path, int(line) - 1 if line.isdecimal() else 0, self.name


def require_as_expected(result: Result, pytrace: bool = True) -> None:
    __tracebackhide__ = True
    if result.verdict == Verdict.SKIP or result.is_incomplete:
        pytest.skip(gist(result))
    if not result.as_expected:
        pytest.fail(report(result), pytrace)


@contextmanager
def skipping_without_device(asked_for: str | None) -> Iterator[None]:
    """A device that was asked for by name has to be there."""
    __tracebackhide__ = True
    try:
        yield
    except NothingTestedError as error:
        if asked_for:
            raise
        pytest.skip(str(error))
