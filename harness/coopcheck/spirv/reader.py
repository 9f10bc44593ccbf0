"""From bytes to a Module, through the validator and the disassembler."""

import re
from collections.abc import Iterator
from functools import lru_cache

from coopcheck._registry import WITHOUT_TYPE
from coopcheck.base.errors import SourceError
from coopcheck.base.workers.phases import on_host
from coopcheck.spirv.module import Function, Instruction, Module, Place
from coopcheck.spirv.tools import SpirvError, SpirvTools, installed

MAX_CAUSE = 600
READING = "while SPIRV-Tools read it"  # what a worker announces

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|\S+|\n', re.DOTALL)
_PREAMBLE = ("OpCapability", "OpExtension", "OpMemoryModel", "OpEntryPoint", "OpExecutionMode")
_ANNOTATIONS = ("OpDecorate", "OpMemberDecorate")
# Newer grammars spell these opcodes as their cross-vendor successors.
_NV_NAMES = {
    "OpCooperativeMatrixPerElementOpEXT": "OpCooperativeMatrixPerElementOpNV",
    "OpCooperativeMatrixReduceEXT": "OpCooperativeMatrixReduceNV",
    "OpCooperativeMatrixConvertUseEXT": "OpCooperativeMatrixConvertNV",
}
_IGNORED = ("OpSource", "OpModuleProcessed", "OpNop")


def read(tools: SpirvTools, spirv: bytes, file: str) -> Module:
    return parse(_text(tools, spirv, file), file)


def _text(tools: SpirvTools, spirv: bytes, file: str) -> str:
    try:
        text = tools.disassemble(spirv)  # first, since the validator trusts more and may crash
        tools.validate(spirv)
    except SpirvError as error:
        cause = "".join(c if c.isprintable() else "?" for c in str(error)[:MAX_CAUSE])
        raise SourceError(f"{file}: not valid SPIR-V for Vulkan 1.3: {cause}") from error
    return text


def load(spirv: bytes, file: str) -> Module:
    """A module of the caller's own, which may be changed. Only a worker should call it."""
    return parse(_vetted_text(spirv, file), file)


@lru_cache(maxsize=32)
def _vetted_text(spirv: bytes, file: str) -> str:
    with on_host(READING):
        return _text(installed(), spirv, file)


def crashed_on(file: str, cause: str, when: str) -> SourceError:
    guess = "malformed SPIR-V: " * (when == READING)
    return SourceError(f"{file}: {guess}{cause} {when}")


def parse(text: str, file: str) -> Module:
    """The text must be the disassembly of a valid module."""
    module, debug = Module(file), _Debug()
    function: Function | None = None
    for number, each in enumerate(_instructions(text), 1):
        if debug.consumes(each, module):
            continue
        each.place, each.number = debug.place or Place(file, 0, number), number
        if each.result:
            module.definitions[each.result] = each
        if each.op == "OpFunction":
            function = module.functions[each.result] = Function(each)
        elif each.op == "OpFunctionEnd":
            function, debug.place = None, None
        elif function:
            (function.parameters if each.op == "OpFunctionParameter" else function.body).append(
                each
            )
        elif each.op.startswith(_ANNOTATIONS):
            module.annotations[each.args[0]].append(each)
        elif each.op.startswith((*_PREAMBLE, "OpExtInstImport")):
            module.preamble.append(each)
        else:
            module.declarations.append(each)
    return module


def unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL)


def _instructions(text: str) -> Iterator[Instruction]:
    words: list[str] = []
    for token in _TOKEN.findall(text + "\n"):
        if token != "\n":
            words.append(token)
        elif words:
            if not words[0].startswith("%"):
                yield Instruction(words[0], words[1:])
            elif words[2] in WITHOUT_TYPE or words[2].startswith("OpType"):  # also a newer type
                yield Instruction(words[2], words[3:], words[0])
            else:
                op = _NV_NAMES.get(words[2], words[2])
                yield Instruction(op, words[4:], words[0], words[3])
            words = []


class _Debug:
    """Follows both kinds of line information: OpLine, and NonSemantic.Shader.DebugInfo."""

    def __init__(self) -> None:
        self.place: Place | None = None
        self._strings: dict[str, str] = {}
        self._non_semantic: set[str] = set()

    def consumes(self, each: Instruction, module: Module) -> bool:
        match each.op, each.args:
            case "OpString", [text]:
                self._strings[each.result] = unquoted(text)
            case "OpName", [id, name]:
                module.names[id] = unquoted(name)
            case "OpMemberName", [id, member, name]:
                module.member_names[id, int(member)] = unquoted(name)
            case "OpLine", [file, line, _]:
                self.place = Place(self._strings[file], int(line))
            case "OpNoLine", _:
                self.place = None
            case "OpExtInstImport", [name] if name.startswith('"NonSemantic.'):
                self._non_semantic.add(each.result)
            case op, [library, *words] if op[:9] == "OpExtInst" and library in self._non_semantic:
                self._follow(each.result, words, module)
            case _:
                return each.op.startswith(_IGNORED)
        return True

    def _follow(self, result: str, words: list[str], module: Module) -> None:
        match words:
            case ["DebugSource", name, *_]:
                self._strings[result] = self._strings.get(name, module.file)
            case ["DebugLine", source, line, *_] if module[line].op == "OpConstant":
                self.place = Place(self._strings[source], int(module[line].args[0]))
