"""Records the path of one invocation: its stores, branches, calls and debugPrintfEXT output.

The interpreter's trace has only the flow of data. So a variant of the shader is interpreted, which
appends a record to a log before each such instruction. A record is the number of its site and
then the values that describe it, such as an index and the value that is stored. Every invocation
runs that code, since it has no branch. All but the chosen one write to a scratch area of their own.

A function that a matrix operation calls back belongs to no invocation, so it is not recorded.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from coopcheck.checking.executions import Execution
from coopcheck.checking.localise.variant import MERGES, Variant, opening
from coopcheck.checking.localise.wiring import callbacks_of
from coopcheck.engines.shader import module_of
from coopcheck.explain.instrumenting import interpreted_log
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.specialize import workgroup_size
from coopcheck.spirv.types import bits_of, scalar_name
from coopcheck.why.printf import Value, restore_prints
from coopcheck.why.sites import PathSite, site_of

MAX_LOG_WORDS = 2**21


class PathEvent(NamedTuple):
    site: PathSite
    values: dict[str, Value]  # by id, for each of `site.operands`


@dataclass(frozen=True)
class InvocationPath:
    module: Module
    events: list[PathEvent]  # in the order of execution
    is_complete: bool  # False if the log was full before the invocation ended


def record_path(execution: Execution, group: int, invocation: int) -> InvocationPath:
    """The workgroup runs alone. Raises RefusalError if the interpreter cannot execute it."""
    variant = Variant(execution.dispatch)
    module, callbacks = variant.module, callbacks_of(variant.module, variant.entry)
    restore_prints(module, execution.dispatch.spirv)
    functions = [f for f in module.reachable(variant.entry) if f.head.result not in callbacks]
    sites = []
    for function in functions:
        block = ""
        for each in function.body:
            if each.op == "OpLabel":
                block = each.result
            elif site := site_of(module, each, function.head.result, block):
                sites.append(site)

    writer = _LogWriter(variant, sites, invocation)
    for function in module.reachable(variant.entry):
        function.body = writer.with_records(function.body)
    writer.start_at(module.functions[variant.entry].body)
    lanes = prod(workgroup_size(*module_of(execution.dispatch)))
    size = MAX_LOG_WORDS + writer.longest * (lanes + 1)
    log = interpreted_log(variant, size, execution, [group])

    original, _ = module_of(execution.dispatch)
    words: list[int] = log[: MAX_LOG_WORDS + writer.longest].tolist()
    events, at = [], 0
    while at < MAX_LOG_WORDS and 0 < words[at] <= len(sites):
        site, values = sites[words[at] - 1], {}
        at += 1
        for id, (name, count) in writer.types[site].items():
            end = at + count * _words_in(name)
            values[id], at = tuple(_decoded(name, words[at:end])), end
        events.append(PathEvent(site, values))
    return InvocationPath(original, events, at < MAX_LOG_WORDS)


class _LogWriter:
    """Emits the code that appends records."""

    def __init__(self, variant: Variant, sites: Sequence[PathSite], invocation: int) -> None:
        self._variant, self._invocation = variant, invocation
        self._sites = {site.instruction: (number, site) for number, site in enumerate(sites, 1)}
        self._cursor = variant.variable("Private", variant.u32)
        # For each operand, the name of its scalar type and how many scalars it has.
        self.types = {site: {id: self._type_of(id) for id in site.operands} for site in sites}
        sizes = (
            sum(count * _words_in(name) for name, count in own.values())
            for own in self.types.values()
        )
        self.longest = 1 + max(sizes, default=0)

    def start_at(self, body: list[Instruction]) -> None:
        """Sets the cursor to zero in the first block of this body."""
        labels = [index for index, each in enumerate(body) if each.op == "OpLabel"]
        first_block = body[: labels[1]] if len(labels) > 1 else body
        store = Instruction("OpStore", [self._cursor, self._variant.constant(0)])
        body.insert(body.index(opening(first_block)) + 1, store)

    def with_records(self, body: list[Instruction]) -> list[Instruction]:
        variant = self._variant
        variant.code = []
        for each in body:
            if each in self._sites:
                # Nothing may come between a merge instruction and its branch.
                merge = [variant.code.pop()] if variant.code[-1].op in MERGES else []
                self._append(*self._sites[each])
                variant.code += merge
            if each.op != "DebugPrintf":
                variant.code.append(each)
        return variant.code

    def _type_of(self, id: str) -> tuple[str, int]:
        module = self._variant.module
        type = module.type_of(id)
        if type.op == "OpTypeVector":
            return scalar_name(module, type.args[0]), int(type.args[1])
        return scalar_name(module, type.result), 1

    def _append(self, number: int, site: PathSite) -> None:
        variant, u32 = self._variant, self._variant.u32
        emit, constant = variant.emit, variant.constant
        words = [constant(number), *(word for id in site.operands for word in self._words(id))]
        lane, cursor = (
            variant.builtin("LocalInvocationIndex", u32),
            emit("OpLoad", u32, self._cursor),
        )
        is_chosen = emit("OpIEqual", variant.bool, lane, constant(self._invocation))
        has_room = emit("OpULessThan", variant.bool, cursor, constant(MAX_LOG_WORDS))
        is_kept = emit("OpLogicalAnd", variant.bool, is_chosen, has_room)
        own_offset = emit("OpIMul", u32, lane, constant(self.longest))
        scratch = emit("OpIAdd", u32, own_offset, constant(MAX_LOG_WORDS + self.longest))
        start = emit("OpSelect", u32, is_kept, cursor, scratch)
        for index, word in enumerate(words):
            at = emit("OpIAdd", u32, start, constant(index))
            variant.do("OpStore", variant.in_log(u32, 4, at), word)
        moved = emit("OpIAdd", u32, cursor, constant(len(words)))
        variant.do("OpStore", self._cursor, emit("OpSelect", u32, is_kept, moved, cursor))

    def _words(self, id: str) -> Iterator[str]:
        """Emits the conversion of a scalar or a vector to 32-bit words."""
        variant, u32 = self._variant, self._variant.u32
        (name, count), bits = self._type_of(id), bits_of(variant.module, variant.module[id].type)
        # A narrow vector is widened whole, since a shader may lack arithmetic on its components.
        if 1 < bits < 32:
            op = {"s": "OpSConvert", "u": "OpUConvert"}.get(name[0], "OpFConvert")
            wide = variant.type("Float", 32) if op == "OpFConvert" else u32
            id = variant.emit(op, variant.type("Vector", wide, count) if count > 1 else wide, id)
        scalars = [id]
        if count > 1:
            component = variant.module.type_of(id).args[0]
            scalars = [variant.emit("OpCompositeExtract", component, id, i) for i in range(count)]
        for each in scalars:
            if name == "bool":
                yield variant.emit("OpSelect", u32, each, variant.constant(1), variant.constant(0))
            elif bits == 64:
                pair = variant.emit("OpBitcast", variant.type("Vector", u32, 2), each)
                yield from (variant.emit("OpCompositeExtract", u32, pair, i) for i in range(2))
            else:
                yield variant.emit("OpBitcast", u32, each)


def _words_in(scalar: str) -> int:
    return 2 if scalar.endswith("64") else 1


def _decoded(scalar: str, words: list[int]) -> Iterator[bool | int | float]:
    if scalar == "bool":
        return map(bool, words)
    narrow, wide = {"u": ("I", "Q"), "s": ("i", "q")}.get(scalar[0], ("f", "d"))
    code = wide if _words_in(scalar) == 2 else narrow
    raw = struct.pack(f"<{len(words)}I", *words)
    return (value for (value,) in struct.iter_unpack(f"<{code}", raw))
