"""What every wording needs: an event, the names of things, and where an instruction is."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from coopcheck.engines.interpreter.lowering.emitter import is_float
from coopcheck.engines.interpreter.run import DispatchRun
from coopcheck.engines.interpreter.wording.declarations import declaration_of
from coopcheck.model.finding import Finding, Level, Related
from coopcheck.spirv.module import Instruction

NEIGHBOURS = 2  # instructions on each side, where there is no line


class Event(NamedTuple):
    kind: str
    site: int
    group: int
    lane: int
    values: list[int]


@dataclass(frozen=True)
class EventContext:
    run: DispatchRun
    event: Event

    @property
    def instruction(self) -> Instruction:
        return self.at(self.event.site)

    def at(self, site: int) -> Instruction:
        return self.run.program.instructions[site]

    @property
    def verb(self) -> str:
        return verb_of(self.instruction)

    def who(self, group: int, lane: int) -> str:
        return f"workgroup {self.run.group_id(group)}, invocation {lane}"

    def buffer(self, index: int) -> str:
        if name := self.run.regions[index].name:
            return f"buffer {name}"
        bound = (each for each in self.run.dispatch.descriptors if each.buffer == index)
        return next((f"the buffer at binding {each.binding}" for each in bound), f"buffer {index}")

    def memory(self, object: int, memory: int = -1) -> str:
        """The name of what an access leads into."""
        if 0 <= memory < len(self.run.regions):
            return self.buffer(memory)
        if object < 0:
            return "no buffer"
        module, (id, _) = self.run.program.module, self.run.program.facts.objects[object]
        if (binding := self.run.bindings.get(object)) and binding.buffer >= 0:
            return self.buffer(binding.buffer)
        if (number := module.number(id, "Binding")) is not None:
            return f"binding {number}"
        if module[id].args[0] == "PushConstant":
            return "the push constants"
        return module.names.get(id) or f"the shared variable {id}"

    def finding(
        self,
        rule: str,
        message: str,
        *related: Related,
        level: Level = Level.ERROR,
        fix: tuple[str, ...] = (),
        at: Instruction | None = None,
    ) -> Finding:
        each = at or self.instruction
        seen = f"first in {self.who(self.event.group, self.event.lane)}"
        return Finding(
            rule=rule,
            level=level,
            message=message,
            file=each.place.file or None,
            line=each.place.line or None,
            instruction=each.number,
            opcode=each.args[1] if each.op == "OpExtInst" else each.op,
            related=related,
            context=(seen, *self.disassembly(each)),
            fix=fix,
        )

    def related(self, site: int, message: str) -> Related:
        each = self.at(site)
        file, line, _ = declaration_of(self.run, each) if each.op == "OpVariable" else each.place
        return Related(file=file or None, line=line or None, message=message, instruction=site)

    def disassembly(self, each: Instruction) -> list[str]:
        if each.place.line:
            return []
        known = self.run.program.instructions
        near = range(each.number - NEIGHBOURS, each.number + NEIGHBOURS + 1)
        return [f"{'>' if n == each.number else ' '} {n}: {known[n]}" for n in near if n in known]


def verb_of(each: Instruction) -> str:
    if each.op.startswith("OpAtomic"):
        return "atomic access"
    if each.op == "OpCopyMemory":
        return "copy"
    return "store" if "Store" in each.op or "Write" in each.op else "load"


def shown(type: int, bits: int) -> str:
    return f"{struct.unpack('d', struct.pack('q', bits))[0]:g}" if is_float(type) else str(bits)
