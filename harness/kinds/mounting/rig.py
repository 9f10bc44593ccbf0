"""Joins a case to its shader: the program, the buffers by binding, and the dispatches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace
from numpy.random import RandomState

from harness.base.components import COMPONENTS
from harness.base.expression import ExpressionError, evaluate
from harness.engines.engine import Executor
from harness.engines.twin.program import Program, entry_points
from harness.kinds.jobs.whole_plan import plan_around
from harness.kinds.mounting.binding import bind
from harness.kinds.mounting.completion import completed
from harness.kinds.mounting.data import Contents, contents_of
from harness.kinds.mounting.declarations import declarations_of
from harness.kinds.mounting.layout import Address
from harness.kinds.mounting.memory import Memory
from harness.kinds.mounting.push import Push, push_of
from harness.kinds.mounting.tolerance import default_tolerance
from harness.kinds.shader import WholeShader, blaming
from harness.model.buffers import POISON, Placement
from harness.model.dispatch import PUSH, Binding, Dispatch, Pointer, Region
from harness.model.jobs import Plan, Shader
from harness.model.meaning import Meaning, Tensor
from harness.spirv import reader
from harness.spirv.module import Module
from harness.spirv.specialize import Value, resolve, workgroup_size
from harness.spirv.tools import SpirvTools, installed


@dataclass(frozen=True)
class Rig:
    program: Program
    contents: list[Contents]
    push: Push
    groups: tuple[int, int, int]
    least_bytes: list[int]  # for each buffer: room for the first element of its arrays
    bindings: tuple[Binding, ...] | None = None
    robust: bool = False
    case: WholeShader | None = None  # with all that it left to the shader filled in

    @property
    def outputs(self) -> list[Contents]:
        return [each for each in self.contents if each.component]

    def name_of(self, binding: int) -> str | None:
        return next((each.name for each in self.contents if each.binding == binding), None)

    def sizes(self) -> tuple[int, ...]:
        """As the case states them. What is bound may be larger."""
        return tuple(each.owner.size if each.owner else 0 for each in self._memories())

    def plan(self, subgroup_size: int = 0) -> Plan:
        tolerance = default_tolerance(self.program.module, self.program.entry)
        memories = self._memories()
        return plan_around(
            self.dispatch(0),
            sources=memories,
            outputs=[memories[each.binding].output(each, tolerance) for each in self.outputs],
            subgroup_size=subgroup_size,
            meaning=self._meaning(self.case) if self.case else None,
        )

    def dispatch(self, required_subgroup: int, padding: int = POISON) -> Dispatch:
        program, constants = self.program, self.program.constants
        case = self.case
        width = workgroup_size(program.module, program.entry)[0]
        return Dispatch(
            spirv=program.spirv,
            entry=program.entry_name,
            source=program.module.file,
            buffers=tuple(each.contents(padding) for each in self._memories()),
            bindings=self.bindings,
            regions=tuple(
                Region(name=self.name_of(i) or self._lacking(i), end=size)
                for i, size in enumerate(self.sizes())
            ),
            outputs=tuple(dict.fromkeys(each.binding for each in self.outputs)),
            push=self.push.words,
            pointers=tuple(self._pointers()),
            groups=self.groups,
            constants=tuple(constants.values()),
            constant_ids=tuple(constants),
            subgroup_size=0 if width % (required_subgroup or 1) else required_subgroup,
            robust=self.robust,
            base_group=case.first_group if case else (0, 0, 0),
            full_subgroups=case.full_subgroups if case else None,
            features=case.features if case else None,
        )

    def split(self, dispatch: Dispatch, returned: bytes) -> tuple[list[bytes], bytes]:
        """Each output buffer, and what follows them."""
        parts, at = [], 0
        for each in self.outputs:
            parts.append(returned[at : at + each.size])
            at += len(dispatch.buffers[each.binding])
        return parts, returned[at:]

    def _memories(self) -> list[Memory]:
        memories = []
        for index, least in enumerate(self.least_bytes):
            held = [each for each in self.contents if each.binding == index]
            memories.append(Memory(held[0] if held else None, held[1:], least))
        return memories

    def _meaning(self, case: WholeShader) -> Meaning:
        def tensor(each: Contents) -> Tensor:
            buffer, own = case.buffers[each.name], each.placement
            type = buffer.format() if buffer.has_blocks else COMPONENTS[buffer.type.lower()]
            skipped = (each.start or 0) // buffer.unit()[1]
            placement = Placement(own.shape, own.strides, own.offset + skipped, own.size + skipped)
            formula = str(buffer.reference) if buffer.has_formula else ""
            return Tensor(each.name, each.binding, type, each.shape, placement, formula)

        # A placement counts whole elements from the buffer's start.
        aligned = (c for c in self.contents if not (c.start or 0) % case.buffers[c.name].unit()[1])
        return Meaning(list(map(tensor, aligned)), case.names())

    def _lacking(self, index: int) -> str:
        shown = (each for each in self.bindings or () if each.buffer == index)
        at = next(shown, Binding(binding=index, buffer=index))
        where = f"{at.binding}" + f"[{at.element}]" * bool(at.element)
        return f"at binding {where}{f' of set {at.set}' * bool(at.set)}, which the case lacks"

    def _pointers(self) -> Iterator[Pointer]:
        by_name, push = {each.name: each for each in self.contents}, self.push

        def pointer(holder: int, at: int, to: Address) -> Pointer:
            target = by_name[to.buffer]
            offset = to.offset + (target.start or 0)
            return Pointer(holder=holder, at=at, target=target.binding, offset=offset)

        for at, name, offset in zip(push.places, push.addresses, push.offsets, strict=True):
            yield pointer(PUSH, at, Address(name, offset))
        for name, at, to in _stored_addresses(self.case) if self.case else ():
            yield pointer(by_name[name].binding, at + (by_name[name].start or 0), to)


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
    declared = declarations_of(module, program.entry)
    case = completed(case, module, declared)
    push = push_of(module, program.entry, case.push, case.names(), case.buffers)
    addressed = {*push.addresses, *(to.buffer for *_, to in _stored_addresses(case))}
    bound = bind(case, declared, addressed)
    contents, groups = contents_of(case, rng, bound.indices), case.group_counts()
    return Rig(
        program, contents, push, groups, bound.least_bytes, bound.bindings, case.robust, case
    )


def _stored_addresses(case: WholeShader) -> Iterator[tuple[str, int, Address]]:
    """The buffer that holds each, and its place there."""
    for name, buffer in case.buffers.items():
        for place, text in (buffer.addresses or {}).items():
            with blaming(name):
                at, size = evaluate(place, case.names()), case.placement(name).size
                if not isinstance(at, int) or not 0 <= at <= size * buffer.unit()[1] - 8:
                    raise ExpressionError(f"there is no room for an address at byte {place}")
                yield name, at, Address.parse(text, case.names(), case.buffers)


def usual_entry(module: Module) -> str:
    """The only one, or else main."""
    first, *others = entry_points(module) or ["main"]
    return "main" if others else first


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
    entry = entry or usual_entry(module)
    return Program(tools, compile, spirv, file, resolve(module, constants), entry)
