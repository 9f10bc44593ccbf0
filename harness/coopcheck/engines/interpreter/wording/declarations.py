"""Where a variable is declared. OpLine says only where its function is, or nothing."""

import re

from coopcheck.engines.interpreter.run import DispatchRun
from coopcheck.spirv.module import Instruction, Place

MAX_LINE = 200  # characters that are searched

_NOT_TYPES = {"return", "if", "else", "do", "while", "for", "switch", "case"}


def declaration_of(run: DispatchRun, variable: Instruction) -> Place:
    """Searches the source in the SPIR-V. Its paths are not trusted, so no file is opened."""
    name = run.program.module.names.get(variable.result)
    uses = (each for each in run.program.instructions.values() if variable.result in each.args)
    use = next((each.place for each in uses if each.place.line), None)
    if not (name and use):
        return variable.place
    sources = {file: text.split("\n") for file, text in run.program.module.sources.items()}
    before_use = {use.file: sources.pop(use.file, [])[: use.line]}
    for file, lines in (before_use | sources).items():
        for number in range(len(lines), 0, -1):
            if _declares(lines[number - 1][:MAX_LINE], name):
                return Place(file, number)
    return variable.place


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
