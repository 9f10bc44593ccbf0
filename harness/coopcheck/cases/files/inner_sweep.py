"""Sweeps inside a table: of one macro, one constant, one size, or one buffer's type."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from coopcheck.base.errors import ParameterError
from coopcheck.model.kind import spelt

NAMED_VALUES = ("defines", "constants", "sizes")
BUFFER_FIELDS = ("type", "pitch", "offset")  # the others are lists themselves, or name the buffer

Entry = tuple[str, ...]  # the names that lead to it
Axes = dict[Entry, list[Any]]

_TYPE_OF = re.compile(r"\{\s*(\w+)\.type\s*\}")


def sweepable(key: str, given: Any) -> Iterator[tuple[Entry, Any]]:
    """Yields the entries in the order of their names, so that ids survive a reordering."""
    for name, value in sorted(given.items()) if isinstance(given, dict) else ():
        if key in NAMED_VALUES:
            yield (name,), value
        elif key == "buffers" and isinstance(value, dict):
            yield from (((name, field), value[field]) for field in BUFFER_FIELDS if field in value)


def is_list_of_tables(key: str, given: list[Any]) -> bool:
    """A list of tables sweeps several names together."""
    return key in NAMED_VALUES and isinstance(given[0], dict)


def variants(key: str, given: dict[str, Any], axes: Axes) -> tuple[list[str], list[Any]]:
    """Returns, for each point of the sweep, its part of the id and its table."""
    spellings, tables = [], []
    for point in itertools.product(*axes.values()):
        table, parts = given, []
        for entry, value in zip(axes, point, strict=True):
            table = _with(table, entry, value)
            parts.append(f"{'.'.join((key, *entry))}={spelt(value)}")
        spellings.append(",".join(parts))
        tables.append(table)
    return spellings, tables


def with_types(values: dict[str, Any]) -> dict[str, Any]:
    """Replaces {w.type} in a macro's name or value with the type of the buffer w."""
    defines, buffers = values.get("defines"), values.get("buffers")
    if not (defines and buffers):
        return values

    def type_of(found: re.Match[str]) -> str:
        if found[1] not in buffers:
            raise ParameterError("defines", f"{found[0]}: there is no buffer {found[1]}")
        return str(buffers[found[1]].type)

    def filled(text: Any) -> Any:
        return _TYPE_OF.sub(type_of, text) if isinstance(text, str) else text

    if isinstance(defines, dict):
        return values | {"defines": {filled(name): filled(v) for name, v in defines.items()}}
    return values | {"defines": tuple(map(filled, defines))}


def _with(table: dict[str, Any], entry: Entry, value: Any) -> dict[str, Any]:
    name, *rest = entry
    return table | {name: _with(table[name], tuple(rest), value) if rest else value}
