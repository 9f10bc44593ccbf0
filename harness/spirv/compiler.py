"""Turns a Shader into SPIR-V, and remembers the result."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

from harness.base.errors import SourceError
from harness.base.resources import SHADERS
from harness.model.jobs import Shader
from harness.spirv.compile_errors import explained
from harness.spirv.shaderc import Shaderc
from harness.spirv.sources import MAX_INCLUDE_DEPTH as MAX_INCLUDE_DEPTH
from harness.spirv.sources import MAX_SOURCE_BYTES as MAX_SOURCE_BYTES
from harness.spirv.sources import SPIRV_MAGIC as SPIRV_MAGIC
from harness.spirv.sources import Includes
from harness.spirv.sources import read_source as read_source
from harness.spirv.sources import read_spirv as read_spirv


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
