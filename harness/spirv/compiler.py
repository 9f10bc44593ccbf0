"""Turns a Shader into SPIR-V: finds its file and its includes, and remembers the result."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Literal

from harness.base.errors import SourceError
from harness.base.resources import SHADERS
from harness.model.jobs import Shader
from harness.spirv.shaderc import Shaderc

MAX_SOURCE_BYTES = 2**22
MAX_INCLUDE_DEPTH = 32
SPIRV_MAGIC = b"\x03\x02\x23\x07"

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
        if shader.is_binary:
            return read_spirv(path)
        how = (into, shader.optimised, shader.debug)
        return self._shaderc.compile(str(path), read_source(path), shader.defines, resolve, *how)


def read_spirv(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            spirv = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from error
    if len(spirv) > MAX_SOURCE_BYTES:
        raise SourceError(f"{path}: a SPIR-V file may have at most {MAX_SOURCE_BYTES:,} bytes")
    if not spirv.startswith(SPIRV_MAGIC):
        raise SourceError(f"{path}: not SPIR-V: it does not start with the word 0x07230203")
    if len(spirv) % 4:
        raise SourceError(f"{path}: truncated: {len(spirv):,} bytes are no whole number of words")
    return spirv


def read_source(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from error
    if len(text) > MAX_SOURCE_BYTES:
        raise SourceError(f"{path}: a source file may have at most {MAX_SOURCE_BYTES:,} bytes")
    return text
