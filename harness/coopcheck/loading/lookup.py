"""From an id in a result file back to its case."""

import difflib
from pathlib import Path

import msgspec

from coopcheck.base.errors import BadInputError, ParameterError
from coopcheck.capture.kind import Captured
from coopcheck.cases.kinds import KINDS
from coopcheck.decode.kind import CallbackCase
from coopcheck.model.case import Case
from coopcheck.model.result import Result, Run
from coopcheck.model.verdict import CLEAN

_KINDS = KINDS | {Captured.kind: Captured}


def result_named(run: Run, case_id: str, path: Path) -> Result:
    for result in run.cases:
        if result.id == case_id:
            return result
    failures = [result.id for result in run.cases if result.verdict not in CLEAN]
    close = difflib.get_close_matches(case_id, failures, 1)
    raise BadInputError(
        f"{path}: no case {case_id}{''.join(f'; did you mean {i}?' for i in close)}"
    )


def case_of(result: Result, path: Path) -> Case:
    try:
        # The results of `decode` had no kind in schema 1's first releases.
        if result.case.get("kind", CallbackCase.kind) == CallbackCase.kind:
            return Case(result.id, CallbackCase.from_stated(result.case))
        return Case(result.id, msgspec.convert(result.case, _KINDS[result.case["kind"]]))
    except (msgspec.ValidationError, ParameterError, KeyError, TypeError) as error:
        raise BadInputError(
            f"{path}: cannot read the parameters of {result.id}: {error}"
        ) from error
