"""A greedy search over a case's parameters. It knows no kind, only their fields."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from coopcheck.base.errors import ParameterError
from coopcheck.model.case import Case
from coopcheck.model.finding import Level
from coopcheck.model.kind import Kind
from coopcheck.model.result import Result

SECONDS = 60


def essence(result: Result) -> tuple[object, ...]:
    """What a smaller case has to keep, so that it is still the same failure."""
    paths = {found.job.split()[0] for found in result.disagreements}
    why = result.diagnosis and (result.diagnosis.mistake, result.diagnosis.fix)
    broken = {
        (each.rule, each.line)
        for each in result.findings
        if each.level == Level.ERROR and each.rule != "miscompiled"  # which is looked for last
    }
    return result.verdict, result.phase, paths, result.lacks_hardware, why, broken


def shrink(case: Case, failure: Result, check: Callable[[Case], Result]) -> tuple[Case, Result]:
    deadline, wanted = time.monotonic() + SECONDS, essence(failure)
    tried = [case.parameters]  # with tables among them, they have no hash
    is_shrinking = True
    while is_shrinking:
        is_shrinking = False
        for key in case.parameters.__struct_fields__:
            options = _simpler(case.parameters, key)
            while (parameters := next(options, None)) and time.monotonic() < deadline:
                if parameters in tried:
                    continue
                tried.append(parameters)
                if (
                    essence(result := check(candidate := replace(case, parameters=parameters)))
                    == wanted
                ):
                    case, failure, is_shrinking = candidate, result, True
                    options = _simpler(parameters, key)
    return case, failure


def _simpler(parameters: Kind, key: str) -> Iterator[Kind]:
    field = next(field for field in fields(parameters) if field.name == key)
    value = getattr(parameters, key)
    # An author's shader was written for its types and tiles, so only its sizes and data may change.
    if key in parameters.not_data or (
        parameters.shader and not (type(value) is int or key == "data")
    ):
        return
    # A default tile is no simpler than a smaller one.
    has_plain_default = not (field.required or isinstance(field.default, tuple))
    may_reset = has_plain_default and (not parameters.shader or key == "data")
    options: list[Any] = [field.default] if may_reset else []
    if type(value) is int and value != field.default:
        options += _smaller(value)
    elif isinstance(value, tuple):
        options += [
            (*value[:i], n, *value[i + 1 :]) for i, v in enumerate(value) for n in _smaller(v)
        ]
    for option in options:
        try:
            changed = msgspec.convert(
                msgspec.to_builtins(parameters) | {key: option}, type(parameters)
            )
        except (msgspec.ValidationError, ParameterError):
            continue
        if not changed.may_lose_device:
            yield changed


def _smaller(number: int) -> list[int]:
    """Boldest first. The last steps close in on a threshold by halves."""
    size = abs(number)
    sizes = [0, 1, size // 2, *(size - (size >> shift) for shift in range(2, size.bit_length()))]
    return [n if number > 0 else -n for n in dict.fromkeys(sizes) if n < size]
