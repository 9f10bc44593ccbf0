"""Turns a Shader into SPIR-V: finds its file and its includes, and remembers the result."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Literal

from harness.device.shaderc import Shaderc
from harness.errors import SourceError
from harness.plan.jobs import Shader
from harness.resources import SHADERS

MAX_SOURCE_BYTES = 2**22
MAX_INCLUDE_DEPTH = 32

_VERSION_LINE = re.compile(r"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)


class Compiler:
    def __init__(self, library: str, root: Path = SHADERS) -> None:
        self._shaderc = Shaderc(library)
        self._root = root
        self.compile = lru_cache(maxsize=256)(self._translate)

    def preprocess(self, shader: Shader) -> str:
        return self._translate(shader, "preprocessed_text").decode(errors="replace")

    def _translate(
        self, shader: Shader, into: Literal["spv", "preprocessed_text"] = "spv"
    ) -> bytes:
        aliases = dict(shader.includes)

        def resolve(wanted: str, includer: str, depth: int) -> tuple[str, str]:
            if depth > MAX_INCLUDE_DEPTH:
                raise SourceError(f"includes nest more than {MAX_INCLUDE_DEPTH} deep")
            nearby = [Path(includer).parent, *map(Path, shader.folders)]
            for folder in [self._root] if wanted in aliases else [*nearby, self._root]:
                path = folder / aliases.get(wanted, wanted)
                if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an over-long name)
                    # Authors keep a #version in an included file for their editor's sake.
                    return str(path), _VERSION_LINE.sub("", read_source(path))
            raise SourceError(f"cannot find {wanted}")

        path = self._root / shader.file
        return self._shaderc.compile(str(path), read_source(path), shader.defines, resolve, into)


def read_source(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from error
    if len(text) > MAX_SOURCE_BYTES:
        raise SourceError(f"{path}: a source file may have at most {MAX_SOURCE_BYTES:,} bytes")
    return text
