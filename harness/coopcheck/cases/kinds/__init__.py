"""The kinds of case that a case file may name.

Each kind is one module in this folder. The module has the kind's name, and defines one subclass of
Kind. Captures, callbacks and the fuzzer have kinds of their own elsewhere, which no file may name.
"""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache

from coopcheck.model.kind import Kind

_NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


@cache
def _load(name: str) -> type[Kind]:
    module = importlib.import_module(f"{__name__}.{name}")
    classes = (each for each in vars(module).values() if isinstance(each, type))
    [kind] = (c for c in classes if issubclass(c, Kind) and c.__module__ == module.__name__)
    return kind


class _Kinds(Mapping[str, type[Kind]]):
    """Imports a kind when it is first looked up, since most runs use only one."""

    def __getitem__(self, name: str) -> type[Kind]:
        if name not in _NAMES:
            raise KeyError(name)
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


KINDS: Mapping[str, type[Kind]] = _Kinds()
