"""Turns a Shader into SPIR-V: finds its file and its includes, and remembers the result."""

import os
from functools import lru_cache
from pathlib import Path

from harness.device.shaderc import Shaderc
from harness.errors import BadInputError
from harness.plan.jobs import Shader
from harness.resources import SHADERS

MAX_SOURCE_BYTES = 2**22
MAX_INCLUDE_DEPTH = 32


class Compiler:
    def __init__(self, library: str, root: Path = SHADERS) -> None:
        self._shaderc = Shaderc(library)
        self._root = root
        self.compile = lru_cache(maxsize=256)(self._compile)

    def _compile(self, shader: Shader) -> bytes:
        aliases = dict(shader.includes)

        def resolve(wanted: str, includer: str, depth: int) -> tuple[str, str]:
            if depth > MAX_INCLUDE_DEPTH:
                raise BadInputError(f"includes nest more than {MAX_INCLUDE_DEPTH} deep")
            folders = (self._root,) if wanted in aliases else (Path(includer).parent, self._root)
            for folder in folders:
                path = folder / aliases.get(wanted, wanted)
                if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an over-long name)
                    return str(path), _read(path)
            raise BadInputError(f"cannot find {wanted}")

        path = self._root / shader.file
        return self._shaderc.compile(str(path), _read(path), shader.defines, resolve)


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise BadInputError(
                f"{path}: a shader file may have at most {MAX_SOURCE_BYTES:,} bytes"
            )
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
