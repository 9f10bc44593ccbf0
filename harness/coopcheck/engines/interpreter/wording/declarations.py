"""Where a variable is declared. OpLine says only where its function is, or nothing."""

import re

from coopcheck.engines.interpreter.run import DispatchRun
from coopcheck.spirv.module import Instruction, Place
from coopcheck.spirv.reader import unquoted
from coopcheck.spirv.tools import installed

MAX_LINE = 200  # characters that are searched

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_NAME = re.compile(rf"^(%\w+) = OpString ({_STRING})", re.MULTILINE | re.DOTALL)
_SOURCE = re.compile(
    rf"^OpSource \w+ \d+ (%\w+) ({_STRING}(?:\nOpSourceContinued {_STRING})*)",
    re.MULTILINE | re.DOTALL,
)
_NOT_TYPES = {"return", "if", "else", "do", "while", "for", "switch", "case"}


def declaration_of(run: DispatchRun, variable: Instruction) -> Place:
    """By the text that the module carries. No file is opened: a stranger may have named it."""
    name = run.program.module.names.get(variable.result)
    uses = (each for each in run.program.instructions.values() if variable.result in each.args)
    use = next((each.place for each in uses if each.place.line), None)
    if not (name and use):
        return variable.place
    sources = _sources(run.dispatch.spirv)
    before_use = {use.file: sources.pop(use.file, [])[: use.line]}
    for file, lines in (before_use | sources).items():
        for number in range(len(lines), 0, -1):
            if _declares(lines[number - 1][:MAX_LINE], name):
                return Place(file, number)
    return variable.place


def _sources(spirv: bytes) -> dict[str, list[str]]:
    text = installed().disassemble(spirv)
    names = {id: unquoted(name) for id, name in _NAME.findall(text)}
    sources = {}
    for id, parts in _SOURCE.findall(text):
        source = "".join(map(unquoted, re.findall(_STRING, parts, re.DOTALL)))
        preamble, _, rest = source.partition("#line 1\n")
        is_prefixed = preamble.startswith("// OpModuleProcessed")
        sources[names.get(id, "")] = (rest if is_prefixed else source).split("\n")
    return sources


def _declares(line: str, name: str) -> bool:
    """A statement that starts with a type and a name, and lists this name outside all brackets."""
    for statement in re.split(r"[;{}]|\bfor *\(", line.partition("//")[0]):
        flat, count = re.sub(r"(?<=\w)<[^<>]*>", " ", statement), 1
        while count:
            flat, count = re.subn(r"\([^()]*\)|\[[^][]*]", " ", flat)
        first, *others = (part.partition("=")[0].split() for part in flat.split(","))
        is_declaration = len(first) > 1 and all(map(str.isidentifier, first))
        if is_declaration and first[0] not in _NOT_TYPES and [name] in (first[-1:], *others):
            return True
    return False
