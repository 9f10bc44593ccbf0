"""Turns a Shader into SPIR-V, and remembers the result."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

from coopcheck.base.errors import SourceError
from coopcheck.base.resources import SHADERS
from coopcheck.model.jobs import Shader
from coopcheck.spirv.compile_errors import explained
from coopcheck.spirv.shaderc import Shaderc
from coopcheck.spirv.sources import (
    Includes,
    read_spirv,
)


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
        path = self._root / shader.file
        if shader.is_binary:
            return read_spirv(path)
        includes = Includes(path, self._root, shader.folders, dict(shader.includes))
        source = includes.main, includes.texts[includes.main], shader.defines, includes.resolve

        def preprocessed() -> str:
            try:
                return self.preprocess(shader) if into == "spv" else ""
            except SourceError:
                return ""

        try:
            return self._shaderc.compile(*source, into, shader.optimised, shader.debug)
        except SourceError as error:
            if includes.fatal:
                raise includes.fatal from error
            raise SourceError(explained(str(error), includes.texts, preprocessed)) from error
