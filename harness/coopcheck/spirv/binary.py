"""Splits a SPIR-V binary into instructions, with SPIRV-Tools' binary parser.

The parser knows the grammar. For each instruction it says where each operand lies, and whether it
is an id, a number, a string or an enumerant. We keep an operand in the form that the assembler
takes: an id is "%12", an integer is decimal, a string has quotes, and an enumerant is its name.

The parser does not give names. They have to be those of the library that the user has, which may
know extensions that are newer than our build. So the first time that an opcode, an enumerant or a
float value is met, the library is asked to spell that one instruction, and the answer is kept.

This code runs for each instruction of each captured shader. Most instructions have only ids as
operands, and the others come in few shapes, so the work for each shape is done once.
"""

import ctypes
import re
import struct
import sys
from array import array
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from coopcheck.spirv.tools import ParsedInstruction, ParsedOperand, SpirvTools

HEADER_WORDS = 5
MAX_REMEMBERED = 100_000  # shapes or spellings; a worker may read modules for hours

# The start of spv_operand_type_t and all of spv_number_kind_t are the same in every release.
_ID_TYPES = (1, 4, 5)  # a plain id, memory semantics, a scope
_RESULT_TYPES = (2, 3)  # the result's type, and the result
_SIGNED, _FLOAT = 2, 3

# Newer grammars spell these opcodes as their cross-vendor successors.
_NV_NAMES = {
    "OpCooperativeMatrixPerElementOpEXT": "OpCooperativeMatrixPerElementOpNV",
    "OpCooperativeMatrixReduceEXT": "OpCooperativeMatrixReduceNV",
    "OpCooperativeMatrixConvertUseEXT": "OpCooperativeMatrixConvertNV",
}

# The opcode's name, the operands after the result, the result, and the result's type.
Decoded = tuple[str, tuple[str, ...], str, str]


class _Form(Enum):
    ID = auto()
    UNSIGNED = auto()
    SIGNED = auto()
    STRING = auto()
    FLOAT = auto()
    ENUMERANT = auto()


class _Slot(NamedTuple):
    form: _Form
    start: int  # in words, from the start of the instruction
    end: int
    type: int  # the library's number for the kind of operand


class _Shape(NamedTuple):
    """What all instructions with the same opcode and the same kinds of operand have in common."""

    op: str
    slots: list[_Slot]
    first_id: int | None  # where the operands start, if all of them are ids


class _Ids(dict[int, str]):
    def __missing__(self, number: int) -> str:
        self[number] = name = f"%{number}"
        return name


def decode(tools: SpirvTools, spirv: bytes) -> list[Decoded]:
    """Every instruction in order. Raises SpirvError if the binary is malformed."""
    return _decoder(tools).decode(spirv)


def instruction_bytes(spirv: bytes) -> Iterator[bytes]:
    """The header, and then each instruction. `decode` must have accepted the module."""
    at = 4 * HEADER_WORDS
    yield spirv[:at]
    while at < len(spirv):
        end = at + 4 * int.from_bytes(spirv[at + 2 : at + 4], "little")
        yield spirv[at:end]
        at = end


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def unquoted(token: str) -> str:
    text = token[1:-1]
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL) if "\\" in text else text


class _Decoder:
    def __init__(self, tools: SpirvTools) -> None:
        self._tools = tools
        self._shapes: dict[tuple[int, bytes], _Shape] = {}
        self._spellings: dict[tuple[object, ...], str] = {}
        self._measure()
        # By their count, views of the parser's operands. This is quicker than ctypes.string_at.
        self._arrays_at = cache(lambda n: (ctypes.c_char * (n * self._operand_bytes)).from_address)

    def _measure(self) -> None:
        """Finds two facts that differ between releases, by parsing an instruction that we know."""

        def visit(parsed: ParsedInstruction) -> None:
            self._operand_bytes = self._second(parsed)
            self._string_type = ParsedOperand.from_address(
                parsed.operands + self._operand_bytes
            ).type

        probe = self._tools.assemble('OpName %1 "a"')
        self._header = probe[:12] + struct.pack("<II", 2**22, 0)
        self._tools.parse(probe, visit)

    @staticmethod
    def _second(parsed: ParsedInstruction) -> int:
        """The distance to the second operand of an OpName, which is its word 2 and 1 word long."""
        for size in range(ctypes.sizeof(ParsedOperand), 64, 4):
            operand = ParsedOperand.from_address(parsed.operands + size)
            if (operand.offset, operand.words) == (2, 1):
                return size
        raise RuntimeError("this release of SPIRV-Tools lays out its operands in an unknown way")

    def decode(self, spirv: bytes) -> list[Decoded]:
        if len(self._shapes) + len(self._spellings) > MAX_REMEMBERED:
            self._shapes.clear()
            self._spellings.clear()
        words = array("I", spirv[: len(spirv) // 4 * 4]).tolist()
        name_of = _Ids({0: ""}).__getitem__
        shapes, arrays_at = self._shapes, self._arrays_at
        decoded: list[Decoded] = []
        # The instructions without which the library cannot spell one that refers to them.
        needed: dict[int, bytes] = {}
        at = HEADER_WORDS

        def visit(parsed: ParsedInstruction) -> None:
            nonlocal at
            start = at
            at += words[start] >> 16
            key = words[start], arrays_at(parsed.operand_count)(parsed.operands or 0).raw
            op, slots, first_id = shapes.get(key) or self._new_shape(key)
            if first_id is not None:
                args = tuple(map(name_of, words[start + first_id : at]))
            else:
                raw = spirv[4 * start : 4 * at]
                context = b""
                if op == "OpExtInst" or op == "OpExtInstWithForwardRefsKHR":
                    context = needed[words[start + 3]]
                elif op == "OpConstant" or op == "OpSpecConstant":
                    context = needed.get(parsed.type, b"")
                elif op == "OpTypeFloat" or op == "OpExtInstImport":
                    needed[parsed.result] = raw
                operands = []
                for form, begin, end, _ in slots:
                    if form is _Form.ID:
                        operands.append(name_of(words[start + begin]))
                    elif form is _Form.UNSIGNED and end == begin + 1:
                        operands.append(str(words[start + begin]))
                    else:
                        operands.append(self._literal(raw, context, slots, len(operands)))
                args = tuple(operands)
            decoded.append((op, args, name_of(parsed.result), name_of(parsed.type)))

        self._tools.parse(spirv, visit)
        return decoded

    def _new_shape(self, key: tuple[int, bytes]) -> _Shape:
        first_word, described = key
        slots = []
        for at in range(0, len(described), self._operand_bytes):
            operand = ParsedOperand.from_buffer_copy(described, at)
            if operand.type not in _RESULT_TYPES:
                end = operand.offset + operand.words
                slots.append(_Slot(self._form(operand), operand.offset, end, operand.type))
        first_id = None
        if all(slot.form is _Form.ID for slot in slots):
            first_id = (first_word >> 16) - len(slots)
        op = self._tools.opcode_name(first_word & 0xFFFF)
        self._shapes[key] = _Shape(sys.intern(_NV_NAMES.get(op, op)), slots, first_id)
        return self._shapes[key]

    def _form(self, operand: ParsedOperand) -> _Form:
        if operand.type in _ID_TYPES:
            return _Form.ID
        if operand.type == self._string_type:
            return _Form.STRING
        if not operand.number_kind:
            return _Form.ENUMERANT
        return {_SIGNED: _Form.SIGNED, _FLOAT: _Form.FLOAT}.get(operand.number_kind, _Form.UNSIGNED)

    def _literal(self, raw: bytes, context: bytes, slots: list[_Slot], index: int) -> str:
        """One operand of the instruction `raw`. `context` defines its float type or its set."""
        form, start, end, type = slots[index]
        value = raw[4 * start : 4 * end]
        if form is _Form.STRING:
            return quoted(value.partition(b"\0")[0].decode(errors="replace"))
        if form is _Form.UNSIGNED or form is _Form.SIGNED:
            return str(int.from_bytes(value, "little", signed=form is _Form.SIGNED))

        key = type, value, context[8:]  # without the context's own id, which each module chooses
        if key not in self._spellings:
            # A string may hold spaces, which would make the words below impossible to count.
            blanked = bytearray(raw)
            for slot in slots:
                if slot.form is _Form.STRING:
                    blanked[4 * slot.start : 4 * slot.end - 1] = b"x" * (
                        4 * (slot.end - slot.start) - 1
                    )
            text = self._tools.disassemble(self._header + context + blanked)
            self._spellings[key] = text.split()[index - len(slots)]
        return self._spellings[key]


_decoder = cache(_Decoder)
