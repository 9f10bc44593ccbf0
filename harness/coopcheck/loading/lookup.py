"""Finds the case that belongs to an id in a result file."""

import difflib
from pathlib import Path

import msgspec

from coopcheck.base.errors import BadInputError, ParameterError
from coopcheck.capture.kind import Captured
from coopcheck.decode.kind import CallbackCase
from coopcheck.loading.consent import require_consent
from coopcheck.loading.kinds import kinds_for
from coopcheck.model.case import Case
from coopcheck.model.kind import Kind
from coopcheck.model.result import Result, Run
from coopcheck.model.verdict import CLEAN


def result_named(run: Run, case_id: str, path: Path) -> Result:
    for result in run.cases:
        if result.id == case_id:
            return result
    failures = [result.id for result in run.cases if result.verdict not in CLEAN]
    close = difflib.get_close_matches(case_id, failures, 1)
    hint = f"; did you mean {close[0]}?" if close else ""
    raise BadInputError(f"{path}: no case {case_id}{hint}")


def case_of(result: Result, path: Path, allow_python: bool = False) -> Case:
    """The case behind a result. It is refused if it would run Python that is not allowed."""
    kinds = {**kinds_for(result.case), Captured.kind: Captured}
    try:
        # The results of `decode` had no kind in schema 1's first releases.
        kind = result.case.get("kind", CallbackCase.kind)
        if kind == CallbackCase.kind:
            parameters: Kind = CallbackCase.from_stated(result.case)
        else:
            parameters = msgspec.convert(result.case, kinds[kind])
    except (msgspec.ValidationError, ParameterError, KeyError, TypeError) as error:
        raise BadInputError(
            f"{path}: cannot read the parameters of {result.id}: {error}"
        ) from error
    require_consent(parameters.stated(), f"{path}: {result.id}", allow_python)
    return Case(result.id, parameters)
