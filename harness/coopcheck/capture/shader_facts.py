"""Reads from a shader what the checks between dispatches need to know about it."""

from dataclasses import replace
from functools import lru_cache

from coopcheck.dataflow.accesses import ShaderFacts
from coopcheck.spirv import reader
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import integer, storage_class

_WIDE_SCOPES = (1, 5)  # Device and QueueFamily
_AVAILABLE_OR_VISIBLE = 0x2000 | 0x4000  # in memory semantics


def facts_of(spirv: bytes, name: str, instructions: set[int]) -> ShaderFacts:
    """`instructions` are those whose lines may be asked for."""
    facts = _all_facts(spirv, name)
    return replace(facts, lines={n: facts.lines[n] for n in instructions if n in facts.lines})


@lru_cache(maxsize=256)
def _all_facts(spirv: bytes, name: str) -> ShaderFacts:
    module = reader.load(spirv, name)
    code = [each for function in module.functions.values() for each in function.body]
    lines = {each.number: (each.place.file, each.place.line) for each in code if each.place.line}
    atomics = frozenset(each.number for each in code if each.op.startswith("OpAtomic"))
    words = {word for notes in module.annotations.values() for note in notes for word in note.args}
    is_coherent = bool(words & {"Coherent", "Volatile"}) or any(
        _reaches_the_device(module, each) for each in code
    )
    return ShaderFacts(lines, atomics, is_coherent)


def _reaches_the_device(module: Module, each: Instruction) -> bool:
    """Whether it makes memory available or visible beyond a workgroup, in Vulkan's memory model."""
    if each.op in ("OpMemoryBarrier", "OpControlBarrier") or each.op.startswith("OpAtomic"):
        operands = each.args if each.op == "OpMemoryBarrier" else each.args[1:]
        scope, semantics = (integer(module, id) for id in operands[:2])
        return scope in _WIDE_SCOPES and bool((semantics or 0) & _AVAILABLE_OR_VISIBLE)
    if any("MakeTexel" in word for word in each.args):
        return True
    is_marked = any("MakePointer" in word for word in each.args)
    return is_marked and storage_class(module, each.args[0]) != "Workgroup"
