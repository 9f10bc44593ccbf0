"""An author's shader with its specialization: what it needs bound, and its twins."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from math import prod

import msgspec
import numpy as np

from harness.base.components import COMPONENTS
from harness.base.errors import SourceError
from harness.engines.twin import record
from harness.engines.twin.rewrite import rewrite
from harness.engines.twin.workshop import RefusalError, Settings, Site
from harness.model.dispatch import Dispatch
from harness.model.jobs import Shader
from harness.spirv import interface, reader
from harness.spirv.module import Module
from harness.spirv.specialize import Value, constants_by_id, specialize
from harness.spirv.tools import SpirvError, SpirvTools
from harness.spirv.types import scalar_name

MAX_SCRATCH_BYTES = 2**30


@dataclass(frozen=True)
class Twin:
    spirv: bytes
    sites: list[Site]
    settings: Settings
    scratch_words: int
    group_words: int

    def dispatch(self, original: Dispatch, sizes: tuple[int, ...]) -> Dispatch:
        """Its output is the original's, followed by the record. Beyond `sizes` lies a violation."""
        count = len(original.buffers)
        scratch = 4 * self.group_words * prod(original.groups)
        if scratch > MAX_SCRATCH_BYTES:
            raise RefusalError(
                f"the twin would need {scratch:,} bytes for its matrices; the limit is "
                f"{MAX_SCRATCH_BYTES:,}, so use fewer workgroups"
            )
        own = (record.blank(sizes, self.scratch_words), bytes(max(4, scratch)))
        return msgspec.structs.replace(
            original,
            spirv=self.spirv,
            buffers=(*original.buffers, *own),
            outputs=(*(original.outputs or (count - 1,)), count),
            addresses=(*original.addresses, *range(count + 1)),
            constants=(),
            constant_ids=(),
            entry="main",
            bindings=None,
            regions=(),
        )


class Program:
    def __init__(
        self,
        tools: SpirvTools,
        compile: Callable[[Shader], bytes],
        spirv: bytes,
        file: str,
        values: Mapping[int, Value],
        entry: str = "main",
    ) -> None:
        """The SPIR-V must be valid."""
        self.spirv, self._tools, self._values = spirv, tools, values
        self._text = tools.disassemble(spirv)
        self._library = library_of(tools, compile)
        self.module = reader.parse(self._text, file)
        self.entry = entry_point(self.module, entry)
        self.entry_name, self.constants = entry, _encoded(self.module, values)
        specialize(self.module, values)
        self.twin = cache(self._make_twin)

    def original(self, moved: interface.Moves = ()) -> tuple[bytes, dict[int, int | bytes]]:
        """The driver gets it unchanged."""
        return self.spirv, self.constants

    def _make_twin(self, settings: Settings) -> Twin:
        module = reader.parse(self._text, self.module.file)
        interface.adapt(module, self.entry, settings.moved)
        made = rewrite(module, self.entry, self._values, settings, self._library)
        try:
            spirv = self._tools.assemble(made.text)
            self._tools.validate(spirv)
        except SpirvError as error:
            cause = str(error)[: reader.MAX_CAUSE]
            raise RefusalError(f"{module.file}: its twin would not be valid: {cause}") from error
        # Tidying renames the operands, so the sites get the instructions as they were.
        untouched = {each.number: each for each in self.module.code(self.entry)}
        sites = [
            replace(site, instruction=untouched.get(site.instruction.number, site.instruction))
            for site in made.sites
        ]
        return Twin(spirv, sites, settings, made.scratch_words, made.group_words)


def _encoded(module: Module, values: Mapping[int, Value]) -> dict[int, int | bytes]:
    """As words, where they have 32 bits."""
    encoded: dict[int, int | bytes] = {}
    for number, each in constants_by_id(module).items():
        if number in values:
            component = COMPONENTS.get(scalar_name(module, each.type), COMPONENTS["u32"])
            raw = np.array(values[number]).astype(component.dtype).tobytes()
            encoded[number] = int.from_bytes(raw, "little") if len(raw) == 4 else raw
    return encoded


def entry_points(module: Module) -> dict[str, str]:
    """The ids of those for compute, by name."""
    points = (e for e in module.in_preamble("OpEntryPoint") if e.args[0] == "GLCompute")
    return {reader.unquoted(each.args[2]): each.args[1] for each in points}


def entry_point(module: Module, name: str = "main") -> str:
    if name not in (points := entry_points(module)):
        others = f"; `entry` may be {', '.join(points)}" * bool(points)
        raise SourceError(f"{module.file}: no compute entry point is named {name}{others}")
    return points[name]


@lru_cache(maxsize=4)
def library_of(tools: SpirvTools, compile: Callable[[Shader], bytes]) -> Callable[[Shader], Module]:
    @lru_cache(maxsize=256)
    def library(shader: Shader) -> Module:
        return reader.parse(tools.disassemble(compile(shader)), shader.file)

    return library
