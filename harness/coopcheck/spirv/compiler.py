"""Turns a Shader into SPIR-V, and remembers the result. The file's ending tells its language."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

from coopcheck.base.errors import SourceError
from coopcheck.base.resources import SHADERS
from coopcheck.model.jobs import Shader
from coopcheck.spirv.compile_errors import explained
from coopcheck.spirv.shaderc import Shaderc
from coopcheck.spirv.sources import Includes, read_main_source, read_spirv


class Compiler:
    """`compile` raises SourceError for a bad file, and NothingTestedError if its language's
    compiler is not installed."""

    def __init__(self, library: str, root: Path = SHADERS) -> None:
        self._shaderc = Shaderc(library)
        self._root = root
        self.compile = lru_cache(maxsize=256)(self._compile)

    def preprocess(self, shader: Shader) -> str:
        """The text of a GLSL shader, with its macros expanded and its includes put in."""
        return self._through_shaderc(shader, "preprocessed_text").decode(errors="replace")

    def _compile(self, shader: Shader) -> bytes:
        if shader.is_binary:
            return read_spirv(self._root / shader.file)
        if shader.is_glsl:
            return self._through_shaderc(shader, "spv")
        return self._from_other_language(shader)

    def _from_other_language(self, shader: Shader) -> bytes:
        # Most runs have only GLSL, and start sooner without these.
        from coopcheck.spirv import reader
        from coopcheck.spirv.languages import descriptors, entries, slang, wgsl

        path = self._root / shader.file
        text, name = read_main_source(path), path.name.lower()
        if name.endswith(".wgsl"):
            return wgsl.compile_wgsl(path, text, shader)
        if name.endswith(".slang"):
            spirv = slang.compile_slang(path, shader)
        else:
            entry = entries.chosen_entry(path, text, entries.HLSL, shader.entry)
            spirv = self._through_shaderc(shader, "spv", entry)
        module = reader.load(spirv, str(path))
        return descriptors.without_clashes(spirv, module, "".join([text, *module.sources.values()]))

    def _through_shaderc(
        self,
        shader: Shader,
        into: Literal["spv", "preprocessed_text"],
        hlsl_entry: str | None = None,
    ) -> bytes:
        path = self._root / shader.file
        includes = Includes(path, self._root, shader.folders, dict(shader.includes))
        source = includes.main, includes.texts[includes.main], shader.defines, includes.resolve

        def preprocessed() -> str:
            try:
                return self.preprocess(shader) if into == "spv" and shader.is_glsl else ""
            except SourceError:
                return ""

        try:
            return self._shaderc.compile(*source, into, shader.optimised, shader.debug, hlsl_entry)
        except SourceError as error:
            if includes.fatal:
                raise includes.fatal from error
            raise SourceError(explained(str(error), includes.texts, preprocessed)) from error
