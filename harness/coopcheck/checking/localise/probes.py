"""Adds the code that fills a log. Each store to it is guarded, whatever else goes wrong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from coopcheck.checking.localise.log import Column, LogLayout, Note
from coopcheck.checking.localise.variant import MERGES, Variant, blocks_of, opening
from coopcheck.checking.localise.wiring import BRANCHES, targets_of
from coopcheck.model.dispatch import Dispatch
from coopcheck.spirv.module import Instruction
from coopcheck.spirv.types import bits_of


def group_id(dispatch: Dispatch, group: int) -> tuple[int, ...]:
    place = np.unravel_index(group, dispatch.groups[::-1])[::-1]
    return tuple(int(at) + base for at, base in zip(place, dispatch.base_group, strict=True))


def asks_to_unroll(each: Instruction) -> bool:
    return each.op == "OpLoopMerge" and each.args[2:] == ["Unroll"]


def probed(
    dispatch: Dispatch, layout: LogLayout, group: int, with_tickets: bool, rolled_up: bool = False
) -> Dispatch:
    probes = _Probes(dispatch, layout, group, with_tickets)
    for each in filter(asks_to_unroll, probes.module.code(probes.entry)) if rolled_up else ():
        each.args[2] = "None"
    return probes.build()


class _Probes(Variant):
    def __init__(
        self, dispatch: Dispatch, layout: LogLayout, group: int, with_tickets: bool
    ) -> None:
        super().__init__(dispatch)
        self._layout, self._group, self._with_tickets = layout, group, with_tickets

    def build(self) -> Dispatch:
        module = self.module
        functions = module.reachable(self.entry)
        blocks = {k: block for f in functions for k, block in blocks_of(f).items()}
        homes = {each.number: (each, block) for block in blocks.values() for each in block}
        before: dict[Instruction, list[Instruction]] = defaultdict(list)
        after: dict[Instruction, list[Instruction]] = defaultdict(list)
        counter = ""
        for note in self._layout.notes:
            each, block = homes[note.site.instruction.number]
            earlier, counter = counter, self.variable("Private", self.u32)
            module[counter].args.append(self.constant(0))
            if note.is_after and each.op in BRANCHES:
                for number, label in enumerate(targets_of(each)):
                    self.code = after[opening(blocks[label])]
                    self._call(note, counter, [self.constant(number)], earlier)
                continue
            if note.is_after:
                self.code = after[opening(block) if each.op == "OpPhi" else each]
            else:
                self.code = before[
                    block[-2] if each is block[-1] and block[-2].op in MERGES else each
                ]
            values = [self._part(id, c) for id, columns in note.operands.items() for c in columns]
            if note.result:
                result = self._read_back(each) if each.op == "OpStore" else each.result
                values += [self._part(result, column) for column in note.result]
            self._call(note, counter, values)
        for function in functions:
            function.body = [
                e for each in function.body for e in (*before[each], each, *after[each])
            ]
        return self.with_log(self._layout.size)

    def _read_back(self, store: Instruction) -> str:
        for notes in self.module.annotations.values():
            notes[:] = [each for each in notes if each.args[-1] != "NonReadable"]
        pointer, value, *access = store.args
        aligned = ["Aligned", access[1]] if access and "Aligned" in access[0] else []
        return self.emit("OpLoad", self.module[value].type, pointer, *aligned)

    def _scalar(self, name: str) -> str:
        bits = int(name[1:])
        return self.type("Float", bits) if name[0] == "f" else self.integers(bits)

    def _part(self, value: str, column: Column) -> str:
        """Widened here, since a module may be allowed nothing else with a narrow type."""
        if column.is_matrix:
            return value
        module, type = self.module, self.module[value].type
        for index in column.path:
            type = module[type].args[index if module[type].op == "OpTypeStruct" else 0]
            value = self.emit("OpCompositeExtract", type, value, index)
        wide, bits = self._scalar(column.type), bits_of(module, type)
        is_vector = module[type].op == "OpTypeVector"
        wide = self.type("Vector", wide, column.columns) if is_vector else wide
        if bits == 1:
            one, zero = self.constant(1), self.constant(0)
            if is_vector:
                one, zero = (
                    self.declare("OpConstantComposite", wide, *[each] * column.columns)
                    for each in (one, zero)
                )
            return self.emit("OpSelect", wide, value, one, zero)
        op = f"Op{column.type[0].upper()}Convert" if bits < 32 else "OpBitcast"
        return self.emit(op, wide, value)

    def _call(self, note: Note, counter: str, values: Sequence[str], due: str = "") -> None:
        """`due` counts the branches taken, of which only some lead here."""
        u32, types = self.u32, [self.module[value].type for value in values]
        with self.function(self.void, *types) as (function, *parameters):
            time = self.emit("OpLoad", u32, counter)
            conditions = [self._is_watched(), self._below(time, note.mark.shape[0])]
            if due:
                conditions.append(
                    self.emit("OpULessThan", self.bool, time, self.emit("OpLoad", u32, due))
                )
            with self._when(*conditions):
                self.do("OpStore", counter, self.emit("OpIAdd", u32, time, self.constant(1)))
                self._store(note.mark, time, self.constant(1))
                if self._with_tickets:
                    self._store(note.ticket, time, self.count_at(self.constant(0)))
                columns = [c for each in (*note.operands.values(), note.result) for c in each]
                for column, value in zip(columns, parameters, strict=True):
                    (self._store_matrix if column.is_matrix else self._store)(column, time, value)
        self.call(function, *values)

    def _is_watched(self) -> str:
        triple = self.type("Vector", self.u32, 3)
        wanted = map(self.constant, group_id(self.dispatch, self._group))
        sides = (
            self.builtin("WorkgroupId", triple),
            self.declare("OpConstantComposite", triple, *wanted),
        )
        return self.emit(
            "OpAll", self.bool, self.emit("OpIEqual", self.type("Vector", self.bool, 3), *sides)
        )

    def _below(self, value: str, limit: int) -> str:
        return self.emit("OpULessThan", self.bool, value, self.constant(limit))

    @contextmanager
    def _when(self, condition: str, *others: str) -> Iterator[None]:
        for other in others:
            condition = self.emit("OpLogicalAnd", self.bool, condition, other)
        inside, end = self._define("OpLabel", "", []), self._define("OpLabel", "", [])
        self.do("OpSelectionMerge", end.result, "None")
        self.do("OpBranchConditional", condition, inside.result, end.result)
        self.code.append(inside)
        yield
        self.do("OpBranch", end.result)
        self.code.append(end)

    def _index(self, column: Column, time: str, team: str, unit: int) -> str:
        def affine(value: str, factor: int, offset: str) -> str:
            product = self.emit("OpIMul", self.u32, value, self.constant(factor))
            return self.emit("OpIAdd", self.u32, product, offset)

        _, teams, rows, columns = column.shape
        size = rows * columns * column.dtype.itemsize // unit
        return affine(affine(time, teams, team), size, self.constant(column.start // unit))

    def _store(self, column: Column, time: str, value: str) -> None:
        type, unit = self._scalar(column.type), column.dtype.itemsize
        first = self._index(column, time, self.builtin("LocalInvocationIndex", self.u32), unit)
        if column.columns == 1:
            self.do("OpStore", self.in_log(type, unit, first), value)
            return
        for at in range(column.columns):
            index = self.emit("OpIAdd", self.u32, first, self.constant(at))
            part = self.emit("OpCompositeExtract", type, value, at)
            self.do("OpStore", self.in_log(type, unit, index), part)

    def _store_matrix(self, column: Column, time: str, value: str) -> None:
        team = self.constant(0)
        if column.team < self._layout.lanes:
            self.require("OpCapability", "GroupNonUniform")
            team = self.builtin("SubgroupId", self.u32)
        word = self._scalar("f32" if column.type == "f32" else "u32")
        stride = self.constant(column.shape[3] * column.dtype.itemsize // 4)
        with self._when(self._below(team, column.shape[1])):
            pointer = self.in_log(word, 4, self._index(column, time, team, 4))
            self.do("OpCooperativeMatrixStoreKHR", pointer, value, self.constant(0), stride)
