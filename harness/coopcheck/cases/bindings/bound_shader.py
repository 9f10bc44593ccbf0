"""Joins a `shader` case to its compiled shader, and makes the dispatch and the plan.

The shader is compiled first, because its declarations fill in what the case leaves unsaid, such as
a buffer's binding and type (`completion`). The push constants are then laid out (`push`), each
buffer gets its descriptors (`binding`), and its data and reference are made (`data`).
"""

from collections.abc import Iterator
from dataclasses import dataclass

from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS
from coopcheck.base.expression import ExpressionError, evaluate
from coopcheck.cases.bindings.binding import bind
from coopcheck.cases.bindings.completion import completed
from coopcheck.cases.bindings.data import Contents, contents_of
from coopcheck.cases.bindings.declarations import declarations_of
from coopcheck.cases.bindings.keys import ShaderKeys, errors_in_buffer
from coopcheck.cases.bindings.layout import Address
from coopcheck.cases.bindings.memory import BufferMemory
from coopcheck.cases.bindings.push import Push, push_of
from coopcheck.cases.bindings.specialized import SpecializedShader, load_shader
from coopcheck.cases.bindings.tolerance import default_tolerance
from coopcheck.cases.jobs.whole_plan import plan_around
from coopcheck.model.buffers import POISON, Placement
from coopcheck.model.dispatch import PUSH, Binding, Dispatch, Pointer, Region
from coopcheck.model.jobs import Executor, Plan
from coopcheck.model.meaning import Meaning, NamedTensor
from coopcheck.spirv.specialize import workgroup_size


@dataclass(frozen=True)
class BoundShader:
    program: SpecializedShader
    contents: list[Contents]
    push: Push
    groups: tuple[int, int, int]
    least_bytes: list[int]  # for each buffer: room for the first element of its arrays
    bindings: tuple[Binding, ...] | None = None
    robust: bool = False
    case: ShaderKeys | None = None  # with all that it left to the shader filled in

    @property
    def outputs(self) -> list[Contents]:
        return [each for each in self.contents if each.component]

    def name_of(self, binding: int) -> str | None:
        return next((each.name for each in self.contents if each.binding == binding), None)

    def sizes(self) -> tuple[int, ...]:
        """Returns the buffers' sizes as the case states them. What is bound may be larger."""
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

    def _memories(self) -> list[BufferMemory]:
        memories = []
        for index, least in enumerate(self.least_bytes):
            held = [each for each in self.contents if each.binding == index]
            memories.append(BufferMemory(held[0] if held else None, held[1:], least))
        return memories

    def _meaning(self, case: ShaderKeys) -> Meaning:
        def tensor(each: Contents) -> NamedTensor:
            buffer, own = case.buffers[each.name], each.placement
            type = buffer.format() if buffer.has_blocks else COMPONENTS[buffer.type.lower()]
            skipped = (each.start or 0) // buffer.unit()[1]
            placement = Placement(own.shape, own.strides, own.offset + skipped, own.size + skipped)
            formula = str(buffer.reference) if buffer.has_formula else ""
            return NamedTensor(each.name, each.binding, type, each.shape, placement, formula)

        # A placement counts whole elements from the buffer's start.
        aligned = (c for c in self.contents if not (c.start or 0) % case.buffers[c.name].unit()[1])
        return Meaning(list(map(tensor, aligned)), case.names())

    def _lacking(self, index: int) -> str:
        shown = (each for each in self.bindings or () if each.buffer == index)
        at = next(shown, Binding(binding=index, buffer=index))
        where = f"{at.binding}[{at.element}]" if at.element else f"{at.binding}"
        if at.set:
            where += f" of set {at.set}"
        return f"at binding {where}, which the case lacks"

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


def bind_shader(case: ShaderKeys, rng: RandomState, device: Executor) -> BoundShader:
    program = load_shader(case, device)
    module = program.module
    declared = declarations_of(module, program.entry)
    case = completed(case, module, declared)
    push = push_of(module, program.entry, case.push, case.names(), case.buffers)
    addressed = {*push.addresses, *(to.buffer for *_, to in _stored_addresses(case))}
    if case.other_shaders:  # a buffer may be only another shader's
        addressed.update(case.buffers)
    bound = bind(case, declared, addressed)
    contents, groups = contents_of(case, rng, bound.indices), case.group_counts()
    return BoundShader(
        program, contents, push, groups, bound.least_bytes, bound.bindings, case.robust, case
    )


def _stored_addresses(case: ShaderKeys) -> Iterator[tuple[str, int, Address]]:
    """Yields each address that is stored in a buffer, with that buffer's name and the offset."""
    for name, buffer in case.buffers.items():
        for place, text in (buffer.addresses or {}).items():
            with errors_in_buffer(name):
                at, size = evaluate(place, case.names()), case.placement(name).size
                if not isinstance(at, int) or not 0 <= at <= size * buffer.unit()[1] - 8:
                    raise ExpressionError(f"there is no room for an address at byte {place}")
                yield name, at, Address.parse(text, case.names(), case.buffers)
