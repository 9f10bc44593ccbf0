"""Tries out the calls that findings suggest for a tensor layout, before they are printed."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from harness.check import interpretation
from harness.check.hearing import Hearing, Trial
from harness.engines.interpreter.edits import Constant, Edit
from harness.engines.shader import module_of
from harness.model.finding import Finding, Related
from harness.spirv.module import Instruction, Module
from harness.spirv.types import integer

_CALL = re.compile(r"setTensorLayout(BlockSize|Stride|Dimension)NV\(layout, ([0-9, ]+)\)")
_BLOCK_SIZE = "OpTensorLayoutSetBlockSizeNV"
MAX_TRIES = 12


def try_out(hearing: Hearing, trial: Trial) -> None:
    """A call that mends the shader gets the blame for its line. One that does not is withdrawn."""
    suggesting = [each for each in hearing.errors if any(map(_CALL.fullmatch, each.fix))]
    if not suggesting:
        return
    module, entry = module_of(trial.dispatch)
    setters = [each for each in module.code(entry) if each.op.startswith("OpTensorLayoutSet")]
    tries = [(found, *each) for found in suggesting for each in _suggested(found, setters)]
    tries += [(suggesting[0], *each) for each in _swapped(module, setters)]
    for found, setter, values, call in tries[:MAX_TRIES]:
        edit = Edit(operands={1 + axis: Constant(n) for axis, n in enumerate(values)})
        mended = interpretation.again(trial, edits={setter.number: edit})
        if interpretation.is_mended(mended, trial, hearing, found):
            left = {(each.rule, each.instruction) for each in mended.outcome.findings}
            gone = [e for e in hearing.errors if (e.rule, e.instruction) not in left]
            others = [_without_calls(each) for each in hearing.findings if each not in gone]
            hearing.findings[:] = [_moved(found, setter, call), *others]
            return
    hearing.findings[:] = map(_without_calls, hearing.findings)


def _suggested(
    found: Finding, setters: list[Instruction]
) -> Iterator[tuple[Instruction, list[int], str]]:
    for call in filter(None, map(_CALL.fullmatch, found.fix)):
        values = list(map(int, call[2].split(",")))
        fitting = (e for e in setters if call[1] in e.op and len(e.args) == 1 + len(values))
        for setter in sorted(fitting, key=lambda each: each.place.line != found.line):
            yield setter, values, call[0]


def _swapped(
    module: Module, setters: list[Instruction]
) -> Iterator[tuple[Instruction, list[int], str]]:
    for setter in (each for each in setters if each.op == _BLOCK_SIZE):
        values = [integer(module, id) or 0 for id in setter.args[:0:-1]]
        if all(values) and values != values[::-1]:
            yield (
                setter,
                values,
                f"setTensorLayoutBlockSizeNV(layout, {', '.join(map(str, values))})",
            )


def _moved(found: Finding, setter: Instruction, call: str) -> Finding:
    place = setter.place
    if (found.file, found.line) == (place.file, place.line or None):
        return replace(found, fix=(call,))
    shows = Related(
        file=found.file, line=found.line, instruction=found.instruction, message="it shows here"
    )
    text = f"this call has the wrong arguments, and so {found.message}"
    moved = replace(found, message=text, related=(shows, *found.related), fix=(call,))
    return moved.at(place.file, place.line, setter.number, setter.op)


def _without_calls(found: Finding) -> Finding:
    return replace(found, fix=tuple(each for each in found.fix if not _CALL.fullmatch(each)))
