"""Joins a case to its shader: the program, the buffers by binding, and the dispatches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace
from numpy.random import RandomState

from harness.base.verdict import Phase
from harness.engines.twin.program import Program
from harness.engines.twin.workshop import RefusalError
from harness.engines.vulkan.session import Announce, Executor
from harness.kinds.mounting.data import Contents, contents_of
from harness.kinds.mounting.push import Push, push_of
from harness.kinds.shader import MAX_BINDING, WholeShader
from harness.model.buffers import POISON, round_up
from harness.model.dispatch import Dispatch
from harness.model.jobs import Shader
from harness.model.kind import ParameterError
from harness.spirv import reader
from harness.spirv.interface import used_variables
from harness.spirv.module import Module
from harness.spirv.specialize import Value, resolve, workgroup_size
from harness.spirv.tools import SpirvTools
from harness.spirv.types import pointee, size_of, stride_of


@dataclass(frozen=True)
class Rig:
    program: Program
    contents: list[Contents]
    push: Push
    groups: tuple[int, int, int]
    least_bytes: list[int]  # for each binding: room for the first element of its arrays

    @property
    def outputs(self) -> list[Contents]:
        return [each for each in self.contents if each.component]

    def name_of(self, binding: int) -> str | None:
        return next((each.name for each in self.contents if each.binding == binding), None)

    def sizes(self) -> tuple[int, ...]:
        """As the case states them. What is bound may be larger."""
        stated = {each.binding: each.size for each in self.contents}
        return tuple(stated.get(binding, 0) for binding in range(len(self.least_bytes)))

    def dispatch(self, required_subgroup: int, padding: int = POISON) -> Dispatch:
        """Of the original."""
        filled = {each.binding: each.as_bytes(padding) for each in self.contents}
        buffers = (filled.get(binding, b"") for binding in range(len(self.least_bytes)))
        bindings = {each.name: each.binding for each in self.contents}
        spirv, constants = self.program.original(self.push.moved)
        width = workgroup_size(self.program.module, self.program.entry)[0]
        return Dispatch(
            spirv=spirv,
            buffers=tuple(
                each.ljust(round_up(max(4, least, len(each)), 4), b"\0")
                for each, least in zip(buffers, self.least_bytes, strict=True)
            ),
            outputs=tuple(each.binding for each in self.outputs),
            push=self.push.words,
            addresses=tuple(bindings[name] for name in self.push.addresses),
            groups=self.groups,
            constants=tuple(constants.values()),
            constant_ids=tuple(constants),
            subgroup_size=0 if width % (required_subgroup or 1) else required_subgroup,
        )

    def split(self, dispatch: Dispatch, returned: bytes) -> tuple[list[bytes], bytes]:
        """Each output buffer, and what follows them."""
        parts, at = [], 0
        for each in self.outputs:
            parts.append(returned[at : at + each.size])
            at += len(dispatch.buffers[each.binding])
        return parts, returned[at:]


def load_program(
    case: WholeShader, tools: SpirvTools, device: Executor, announce: Announce
) -> Program:
    assert case.shader
    shader = Shader.of(case.shader, case.macros())
    spirv = device.compile(
        replace(shader, folders=case.include, optimised=case.optimised, debug=True)
    )
    announce(Phase.HOST, reader.READING)
    program = _program(tools, device.compile, spirv, case.shader, tuple(case.specialization()))
    announce(Phase.HOST, "")
    return program


def mount(case: WholeShader, rng: RandomState, program: Program) -> Rig:
    module = program.module
    least = _least_bytes(module, program.entry)
    push = push_of(module, program.entry, case.push, case.names(), case.buffers)
    bindings = {name: b.binding for name, b in case.buffers.items() if b.binding is not None}
    for name in (name for name in case.buffers if name not in bindings):
        if name not in push.addresses:
            raise ParameterError("buffers", f'{name} needs a `binding`, or "&{name}" in `push`')
        bindings[name] = 1 + max([-1, *bindings.values(), *least])
    count = 1 + max([*bindings.values(), *least])
    contents = contents_of(case, rng, bindings)
    return Rig(
        program, contents, push, case.group_counts(), [least.get(b, 0) for b in range(count)]
    )


@lru_cache(maxsize=16)
def _program(
    tools: SpirvTools,
    compile: Callable[[Shader], bytes],
    spirv: bytes,
    file: str,
    constants: tuple[tuple[str, Value], ...],
) -> Program:
    return Program(tools, compile, spirv, file, resolve(reader.read(tools, spirv, file), constants))


def _least_bytes(module: Module, entry: str) -> dict[int, int]:
    least: dict[int, int] = {}
    for id in used_variables(module, entry, "StorageBuffer", "Uniform", "UniformConstant"):
        block, binding = module[pointee(module, id)], module.number(id, "Binding") or 0
        if (
            block.op != "OpTypeStruct"
            or module.number(id, "DescriptorSet")
            or binding > MAX_BINDING
        ):
            raise RefusalError(
                f"{module.file}: cannot bind {module.names.get(id) or module.name(block.result)}: "
                f"a case has single buffers in set 0, up to binding {MAX_BINDING}"
            )
        last = module[block.args[-1]] if block.args else block
        element = stride_of(module, last.result) if last.op == "OpTypeRuntimeArray" else 0
        least[binding] = max(least.get(binding, 0), size_of(module, block.result) + element)
    return least
