"""The worker's part of `coopcheck lint`: both native libraries may crash on a malformed file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coopcheck.base.toolchain import locations
from coopcheck.base.workers.phases import Phase
from coopcheck.engines.vulkan import probes
from coopcheck.lint.analysis import Analysis, analyse
from coopcheck.lint.support import unsupported
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.jobs import Shader
from coopcheck.spirv import reader
from coopcheck.spirv.compiler import Compiler
from coopcheck.spirv.specialize import Value, constants_by_id, resolve, specialize
from coopcheck.spirv.tools import SpirvTools, first_usable


@dataclass(frozen=True)
class Lint:
    shader: Shader
    constants: tuple[tuple[str, Value], ...] = ()
    device: DeviceInfo | None = None

    def __call__(self, announce: Callable[[Phase, str], None], compiler: str) -> Analysis | None:
        """None if a library is missing or too old."""
        tools = first_usable(locations.spirv_libraries())
        if not tools or not probes.compiler_version(announce, compiler):
            return None
        announce(Phase.HOST, "while glslang compiled it")
        spirv = Compiler(compiler, root=Path()).compile(self.shader)
        announce(Phase.HOST, reader.READING)
        return self.of_spirv(tools, spirv)

    def of_spirv(self, tools: SpirvTools, spirv: bytes) -> Analysis:
        module = reader.read(tools, spirv, self.shader.file)
        values = resolve(module, self.constants)
        left = {n: each for n, each in constants_by_id(module).items() if n not in values}
        specialize(module, values)
        analysis = analyse(module)
        if self.device:
            for entry in module.in_preamble("OpEntryPoint"):
                for finding in unsupported(module, entry.args[1], spirv, self.device):
                    analysis.add(finding)
        for number, each in sorted(left.items()):
            value = each.args[0] if each.args else each.op.removeprefix("OpConstant").lower()
            analysis.defaults.append(f"{module.names.get(each.result, number)}={value}")
        return analysis
