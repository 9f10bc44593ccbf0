"""Joins a case to its shader: the program, the buffers by binding, and the dispatches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace
from numpy.random import RandomState

from harness.engines.engine import Executor, RefusalError
from harness.engines.twin.program import Program, entry_points
from harness.kinds.jobs.whole_plan import plan_around
from harness.kinds.mounting.data import Contents, contents_of
from harness.kinds.mounting.push import Push, push_of
from harness.kinds.mounting.tolerance import default_tolerance
from harness.kinds.shader import MAX_BINDING, MAX_SET, WholeShader
from harness.model.buffers import POISON, Given, Source, round_up
from harness.model.dispatch import PUSH, Binding, Descriptor, Dispatch, Pointer, Region
from harness.model.jobs import Plan, Shader
from harness.model.kind import ParameterError
from harness.spirv import reader
from harness.spirv.interface import used_variables
from harness.spirv.module import Module
from harness.spirv.specialize import Value, resolve, workgroup_size
from harness.spirv.tools import SpirvTools, installed
from harness.spirv.types import pointee, size_of, stride_of

Slot = tuple[int, int]  # a set and a binding


@dataclass(frozen=True)
class Rig:
    program: Program
    contents: list[Contents]
    push: Push
    groups: tuple[int, int, int]
    least_bytes: list[int]  # for each buffer: room for the first element of its arrays
    bindings: tuple[Binding, ...] | None = None
    robust: bool = False

    @property
    def outputs(self) -> list[Contents]:
        return [each for each in self.contents if each.component]

    def name_of(self, binding: int) -> str | None:
        return next((each.name for each in self.contents if each.binding == binding), None)

    def sizes(self) -> tuple[int, ...]:
        """As the case states them. What is bound may be larger."""
        stated = {each.binding: each.size for each in self.contents}
        return tuple(stated.get(binding, 0) for binding in range(len(self.least_bytes)))

    def plan(self, subgroup_size: int = 0) -> Plan:
        tolerance = default_tolerance(self.program.module, self.program.entry)
        return plan_around(
            self.dispatch(0),
            sources=self._sources(),
            outputs=[each.output(tolerance) for each in self.outputs],
            subgroup_size=subgroup_size,
        )

    def dispatch(self, required_subgroup: int, padding: int = POISON) -> Dispatch:
        program, constants = self.program, self.program.constants
        indices = {each.name: each.binding for each in self.contents}
        pointers = zip(self.push.places, self.push.addresses, strict=True)
        width = workgroup_size(program.module, program.entry)[0]
        return Dispatch(
            spirv=program.spirv,
            entry=program.entry_name,
            source=program.module.file,
            buffers=tuple(each.contents(padding) for each in self._sources()),
            bindings=self.bindings,
            regions=tuple(
                Region(name=self.name_of(i) or f"at binding {i}, which the case lacks", end=size)
                for i, size in enumerate(self.sizes())
            ),
            outputs=tuple(each.binding for each in self.outputs),
            push=self.push.words,
            pointers=tuple(Pointer(holder=PUSH, at=at, target=indices[n]) for at, n in pointers),
            groups=self.groups,
            constants=tuple(constants.values()),
            constant_ids=tuple(constants),
            subgroup_size=0 if width % (required_subgroup or 1) else required_subgroup,
            robust=self.robust,
        )

    def split(self, dispatch: Dispatch, returned: bytes) -> tuple[list[bytes], bytes]:
        """Each output buffer, and what follows them."""
        parts, at = [], 0
        for each in self.outputs:
            parts.append(returned[at : at + each.size])
            at += len(dispatch.buffers[each.binding])
        return parts, returned[at:]

    def _sources(self) -> list["_Padded"]:
        filled: dict[int, Source] = {each.binding: each for each in self.contents}
        return [_Padded(filled.get(i, Given(b"")), n) for i, n in enumerate(self.least_bytes)]


@dataclass(frozen=True)
class _Padded:
    source: Source
    least: int

    def contents(self, padding: int = POISON) -> bytes:
        data = self.source.contents(padding)
        return data.ljust(round_up(max(4, self.least, len(data)), 4), b"\0")


def mount_on(case: WholeShader, rng: RandomState, device: Executor) -> Rig:
    return mount(case, rng, load_program(case, installed(), device))


def load_program(
    case: WholeShader, tools: SpirvTools, device: Executor, announce: object = None
) -> Program:
    assert case.shader
    shader = Shader.of(case.shader, case.macros())
    spirv = device.compile(
        replace(shader, folders=case.include, optimised=case.optimised, debug=True)
    )
    constants = tuple(case.specialization())
    return _program(tools, device.compile, spirv, case.shader, constants, case.entry)


def mount(case: WholeShader, rng: RandomState, program: Program) -> Rig:
    module = program.module
    declared = _declared(module, program.entry)
    push = push_of(module, program.entry, case.push, case.names(), case.buffers)
    slots = {name: (b.set, b.binding) for name, b in case.buffers.items() if b.binding is not None}
    # Set 0 comes first and has no gaps, so that most cases need no more than Kompute can bind.
    count = 1 + max((b for set, b in (*slots.values(), *declared) if set == 0), default=-1)
    order = [(0, binding) for binding in range(count)]
    order += sorted({*slots.values(), *declared} - {*order})
    indices = {name: order.index(slot) for name, slot in slots.items()}
    for at, name in enumerate((name for name in case.buffers if name not in slots), len(order)):
        if name not in push.addresses:
            raise ParameterError("buffers", f'{name} needs a `binding`, or "&{name}" in `push`')
        indices[name] = at

    needs = [declared.get(slot, _Declared("storage", 0)) for slot in order]
    bindings = tuple(
        Binding(set=set, binding=binding, kind=need.kind, buffer=index)
        for index, ((set, binding), need) in enumerate(zip(order, needs, strict=True))
    )
    is_plain = all(each.set == 0 and each.kind == "storage" for each in bindings)
    least = [need.least_bytes for need in needs] + [0] * (len(indices) - len(slots))
    contents, groups = contents_of(case, rng, indices), case.group_counts()
    return Rig(program, contents, push, groups, least, None if is_plain else bindings, case.robust)


@lru_cache(maxsize=16)
def _program(
    tools: SpirvTools,
    compile: Callable[[Shader], bytes],
    spirv: bytes,
    file: str,
    constants: tuple[tuple[str, Value], ...],
    entry: str | None,
) -> Program:
    module = reader.load(spirv, file)
    first, *others = entry_points(module) or ["main"]
    entry = entry or ("main" if others else first)
    return Program(tools, compile, spirv, file, resolve(module, constants), entry)


@dataclass(frozen=True)
class _Declared:
    kind: Descriptor
    least_bytes: int


def _declared(module: Module, entry: str) -> dict[Slot, _Declared]:
    found: dict[Slot, _Declared] = {}
    for id in used_variables(module, entry, "StorageBuffer", "Uniform", "UniformConstant"):
        block = module[pointee(module, id)]
        slot = module.number(id, "DescriptorSet") or 0, module.number(id, "Binding") or 0
        if block.op != "OpTypeStruct" or slot[0] > MAX_SET or slot[1] > MAX_BINDING:
            raise RefusalError(
                f"{module.file}: cannot bind {module.names.get(id) or module.name(block.result)}: "
                f"a case has single buffers, up to set {MAX_SET} and binding {MAX_BINDING}"
            )
        last = module[block.args[-1]] if block.args else block
        element = stride_of(module, last.result) if last.op == "OpTypeRuntimeArray" else 0
        least = size_of(module, block.result) + element
        is_block = module.decoration(block.result, "Block") is not None
        found[slot] = _Declared(
            "uniform" if module[id].args[0] == "Uniform" and is_block else "storage",
            max(least, found[slot].least_bytes if slot in found else 0),
        )
    return found
