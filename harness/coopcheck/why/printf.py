"""Finds a shader's calls of debugPrintfEXT, and formats their output.

They are instructions of the set NonSemantic.DebugPrintf, which the reader of modules leaves out.
The conversions are those of the validation layer: C's, with `l` for 64 bits and `v3` for a vector.
"""

import re
from bisect import bisect
from collections.abc import Sequence

from coopcheck.spirv.binary import decode, unquoted
from coopcheck.spirv.module import Instruction, Module, Place
from coopcheck.spirv.tools import installed

Value = tuple[bool | int | float, ...]  # a scalar has one component

_LIBRARY = '"NonSemantic.DebugPrintf"'
# A width or a precision has at most three digits, so that a shader cannot ask for gigabytes.
_CONVERSION = re.compile(
    r"%%|%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:v[234])?(?:ul\b|l?([diouxXaAeEfFgG]))"
)


def restore_prints(module: Module, spirv: bytes) -> None:
    """Puts each call back as an instruction "DebugPrintf", with its text and then its values."""
    strings, libraries, line = {}, set(), None
    for number, (op, args, result, _) in enumerate(decode(installed(), spirv), 1):
        if op == "OpString":
            strings[result] = unquoted(args[0])
        elif op == "OpExtInstImport" and args[0] == _LIBRARY:
            libraries.add(result)
        elif op == "OpLine":
            line = Place(strings[args[0]], int(args[1]))
        elif op in ("OpNoLine", "OpFunctionEnd"):
            line = None
        elif op == "OpExtInst" and args[0] in libraries and len(args) > 2:
            place = line or Place(module.file, 0, number)
            values = [id for id in args[3:] if _is_printable(module, id)]
            text = strings.get(args[2], "")
            _insert(module, Instruction("DebugPrintf", [text, *values], place=place, number=number))


def formatted(text: str, values: Sequence[Value]) -> str:
    """A conversion for which there is no value stays as it is."""
    left = list(values)

    def convert(found: re.Match[str]) -> str:
        if found[0] == "%%":
            return "%"
        if not left:
            return found[0]
        return ", ".join(_converted(found[1], found[2] or "x", each) for each in left.pop(0))

    return _CONVERSION.sub(convert, text).rstrip("\n")


def _converted(flags: str, letter: str, value: float) -> str:
    if letter in "aA":
        return float(value).hex()
    if letter in "diouxX" and isinstance(value, float):  # the shader's mistake
        return f"{value:g}"
    if letter in "ouxX" and value < 0:
        value %= 2**32 if value >= -(2**31) else 2**64
    return f"%{flags}{letter}" % value


def _is_printable(module: Module, id: str) -> bool:
    if id not in module.definitions or not module[id].type:
        return False
    return module.type_of(id).op in ("OpTypeBool", "OpTypeInt", "OpTypeFloat", "OpTypeVector")


def _insert(module: Module, call: Instruction) -> None:
    for function in module.functions.values():
        if function.body and function.body[0].number < call.number < function.body[-1].number:
            at = bisect(function.body, call.number, key=lambda each: each.number)
            function.body.insert(at, call)
