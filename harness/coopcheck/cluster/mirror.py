"""Copies of the user's files on another machine, and the translation of their names."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace
from numpy.random import RandomState

from coopcheck.base.errors import BadInputError
from coopcheck.model.case import Case

T = TypeVar("T")


class MovedCase(Case, frozen=True):
    original_names: dict[str, str] = {}  # noqa: RUF012 (a Struct copies it)

    def rng(self, seed: int) -> RandomState:
        """Paths may be among the keys that seed its data."""
        parameters = _mapped(self.parameters, lambda text: self.original_names.get(text, text))
        return Case(self.id, parameters).rng(seed)


class Mirror:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._held: set[Path] = set()

    def hold(self, files: Mapping[str, bytes]) -> None:
        """These and no others. Within a run, a name always has the same contents."""
        wanted = {self._place(name): contents for name, contents in files.items()}
        for path in self._held - wanted.keys():
            path.unlink(missing_ok=True)
        for path in (path for path in wanted if not path.exists()):
            if not path.resolve().is_relative_to(self.root):
                raise BadInputError(f"{self.as_at_home(str(path), None)}: has too many '..'")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(wanted[path])
        self._held = set(wanted)

    def moved(self, case: Case, paths: list[str]) -> MovedCase:
        """`paths` are found by the sender, whose system may spell them differently."""
        here = {name: str(self._place(name)) for name in paths}
        parameters = _mapped(case.parameters, lambda text: here.get(text, text))
        names = {path: name for name, path in here.items()}
        return MovedCase(**asdict(case) | {"parameters": parameters}, original_names=names)

    def as_at_home(self, value: T, case: MovedCase | None) -> T:
        """With the user's own names in all its text."""
        names = case.original_names if case else {}
        found: T = _mapped(value, lambda text: names.get(text) or text.replace(str(self.root), ""))
        return found

    def _place(self, name: str) -> Path:
        if re.match(r"[A-Za-z]:|\\\\", name):  # from Windows
            name = name[0] + name[2:].replace("\\", "/")
        return self.root / name.lstrip("/\\")


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if type(value) is str:
        return change(value)
    if isinstance(value, Struct):
        names = value.__struct_fields__
        return replace(value, **{name: _mapped(getattr(value, name), change) for name in names})
    if isinstance(value, dict):
        return {key: _mapped(each, change) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(each, change) for each in value)
    return value
