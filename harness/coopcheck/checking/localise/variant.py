"""An edited copy of a dispatch's shader, which differs from it in nothing but the edits."""

from collections.abc import Iterator

from msgspec.structs import replace

from coopcheck.model.dispatch import Binding, Dispatch, Region
from coopcheck.spirv import reader
from coopcheck.spirv.builder import Builder
from coopcheck.spirv.interface import entry_point
from coopcheck.spirv.module import Function, Instruction, Module
from coopcheck.spirv.tidy import tidy
from coopcheck.spirv.tools import installed
from coopcheck.spirv.types import pointee

MERGES = ("OpLoopMerge", "OpSelectionMerge")
_VERSION = slice(4, 8)


class Variant(Builder):
    def __init__(self, dispatch: Dispatch) -> None:
        super().__init__(reader.load(dispatch.spirv, dispatch.source))
        self.dispatch = dispatch
        self.entry = entry_point(self.module, dispatch.entry)
        self.bool = self.type("Bool")
        self._views: dict[str, str] = {}
        declared = (self.module.number(id, "Binding") or 0 for id in list(self.module.annotations))
        self._binding = 1 + max([0, *declared, *(each.binding for each in dispatch.descriptors)])

    def builtin(self, name: str, type: str) -> str:
        """Emits a load of it."""
        variable = builtin_variable(self.module, name)
        if variable is None:
            variable = self.variable("Input", type)
            self.module.decorate(variable, "BuiltIn", name)
        loaded = self.emit("OpLoad", pointee(self.module, variable), variable)
        return self.emit("OpBitcast", type, loaded)

    def in_log(self, type: str, size: int, index: str) -> str:
        """Emits a pointer into the added buffer, seen as an array of `type`."""
        if type not in self._views:
            array = self._add("OpTypeRuntimeArray", "", [type])
            block = self._add("OpTypeStruct", "", [array])
            self._views[type] = view = self.variable("StorageBuffer", block)
            self.module.decorate(array, "ArrayStride", size)
            self.module.decorate(block, "Block")
            self.module.decorate(block, "Offset", 0, member=0)
            self.module.decorate(view, "DescriptorSet", 0)
            self.module.decorate(view, "Binding", self._binding)
            if self.dispatch.spirv[5] < 3:
                self.require("OpExtension", '"SPV_KHR_storage_buffer_storage_class"')
        pointer = self.type("Pointer", "StorageBuffer", type)
        return self.emit("OpAccessChain", pointer, self._views[type], self.constant(0), index)

    def count_at(self, index: str) -> str:
        """Emits an increment of a word of the log. Only the interpreter is given these."""
        has_model = self.module.in_preamble("OpMemoryModel")[0].args[1].startswith("Vulkan")
        scope = self.constant(5 if has_model else 1)  # the queue family, or the device
        word = self.in_log(self.u32, 4, index)
        return self.emit("OpAtomicIAdd", self.u32, word, scope, self.constant(0), self.constant(1))

    def finished(self) -> Dispatch:
        tidy(self.module, self.entry)
        if self.dispatch.spirv[5] < 4:  # before SPIR-V 1.4, an entry point lists only these
            [point] = self.module.in_preamble("OpEntryPoint")
            point.args[3:] = [id for id in point.args[3:] if self.module[id].args[0] == "Input"]
        spirv = bytearray(installed().assemble("\n".join(_with_lines(self.module))))
        spirv[_VERSION] = self.dispatch.spirv[_VERSION]
        return replace(self.dispatch, spirv=bytes(spirv))

    def with_log(self, size: int) -> Dispatch:
        """The log is the last buffer."""
        given, index = self.finished(), len(self.dispatch.buffers)
        return replace(
            given,
            buffers=(*given.buffers, bytes(size)),
            bindings=(*given.descriptors, Binding(binding=self._binding, buffer=index)),
            outputs=(*given.returned, index),
            regions=given.regions and (*given.regions, Region(name="log")),
        )


def builtin_variable(module: Module, name: str) -> str | None:
    return next(
        (id for id in module.annotations if module.decoration(id, "BuiltIn") == [name]), None
    )


def blocks_of(function: Function) -> dict[str, list[Instruction]]:
    """By label, each with its label and its merge instruction."""
    blocks: dict[str, list[Instruction]] = {}
    for each in function.body:
        if each.op == "OpLabel":
            current = blocks[each.result] = []
        current.append(each)
    return blocks


def opening(block: list[Instruction]) -> Instruction:
    """The last of the instructions that have to come first."""
    return [each for each in block if each.op in ("OpLabel", "OpPhi", "OpVariable")][-1]


def _with_lines(module: Module) -> Iterator[str]:
    """Each instruction keeps its line, and what was added has none."""
    code = [each for function in module.functions.values() for each in function.body]
    names = dict.fromkeys(each.place.file for each in code if each.place.line)
    files = {name: f"%file{index}" for index, name in enumerate(names)}
    yield from map(str, module.preamble)
    for name, id in files.items():
        escaped = name.replace("\\", "\\\\").replace('"', '\\"')
        yield f'{id} = OpString "{escaped}"'
    yield from (str(each) for group in module.annotations.values() for each in group)
    yield from map(str, module.declarations)
    for function in module.functions.values():
        yield from map(str, (function.head, *function.parameters))
        stated = previous = ""
        for each in function.body:
            file, line, _ = each.place
            wanted = f"OpLine {files[file]} {line} 0" if line else "OpNoLine"
            if each.op == "OpLabel":
                stated = ""
            elif files and wanted != stated and previous not in MERGES:
                yield (stated := wanted)
            previous = each.op
            yield str(each)
        yield "OpFunctionEnd"
