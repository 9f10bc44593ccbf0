"""Finds the files that a case reads, and makes a key that changes whenever its result might.

--resume compares the keys, --watch watches the files, and no report may overwrite one of them.
The list errs on the side of too many: it has every file that a shader could include under any
macros, and the places where a new file would be found before an existing one.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

import msgspec

from coopcheck.base.resources import SHADERS
from coopcheck.base.version import VERSION
from coopcheck.capture.kind import Captured
from coopcheck.capture.records import INDEX
from coopcheck.loading.consent import python_files
from coopcheck.model.case import Case
from coopcheck.spirv.sources import reachable_sources

_SELECTOR = re.compile(r"(.+?\.\w+)[:#].*")  # such as model.gguf:token_embd.weight


class Inputs:
    """Looks at each file once, so make a new one whenever files may have changed."""

    def __init__(self, settings: object = None) -> None:
        """`settings` are the options that change results."""
        self._settings = settings
        self._sources = cache(reachable_sources)
        self._digest = cache(_digest)

    def files(self, case: Case) -> list[Path]:
        """The user's own, and places where a new file would be found before one of these."""
        parameters = case.parameters
        if isinstance(parameters, Captured):  # the index names all the rest by its hash
            return [Path(parameters.folder, INDEX)]
        searched = getattr(parameters, "include", None) or ()
        found = list(self._sources(Path(parameters.shader), searched)) if parameters.shader else []
        for key in ("a_index", "b_index", "c_index", "callback"):
            if isinstance(other := getattr(parameters, key, None), str):
                found += self._sources(Path(other), searched)
        for other_shader in getattr(parameters, "other_shaders", ()):
            found += self._sources(Path(other_shader.shader), searched)
        for text in (text for text in paths_in(case) if text not in searched):
            selected = _SELECTOR.fullmatch(text)
            found += [Path(text), Path(selected[1])] if selected else [Path(text)]
        found += python_files(parameters.stated())
        return list(dict.fromkeys(found))

    def key(self, case: Case) -> str:
        contents = [self._digest(file) for file in self.files(case)]
        asked = case.parameters.stated(), case.expect, case.known_fault
        everything = msgspec.json.encode([self._ours, self._settings, asked, contents])
        return hashlib.sha256(everything).hexdigest()[:16]

    @cached_property
    def _ours(self) -> str:
        parts = [VERSION, *map(_digest, sorted(SHADERS.rglob("*")))]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def paths_in(case: Case) -> list[str]:
    """The values of its keys that name a file or a folder."""
    if isinstance(case.parameters, Captured):  # its other keys are a stranger's text
        return [case.parameters.folder]
    return list(filter(os.path.isabs, _texts(case.parameters.stated())))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _digest(file: Path) -> str:
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on an over-long name)
        return "absent"
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:  # checking the case says why
        return "unreadable"
