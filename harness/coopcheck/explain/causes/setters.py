"""Tries out the calls that findings suggest for a tensor layout, before they are printed.

The interpreter sees a bad layout where it is used, and can only guess which call set it up wrongly.
So each suggested call is applied as an edit, and the shader is interpreted again.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from coopcheck.checking import interpretation
from coopcheck.checking.executions import Execution, PlanRun
from coopcheck.engines.interpreter.edits import ConstantEdit, Edit
from coopcheck.engines.shader import module_of
from coopcheck.model.finding import Finding, Related
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import integer

_CALL = re.compile(r"setTensorLayout(BlockSize|Stride|Dimension)NV\(layout, ([0-9, ]+)\)")
_BLOCK_SIZE = "OpTensorLayoutSetBlockSizeNV"
MAX_TRIES = 12


def try_out(run: PlanRun, execution: Execution) -> None:
    """A call that mends the shader gets the blame for its line. One that does not is withdrawn."""
    suggesting = [each for each in run.errors if any(map(_CALL.fullmatch, each.fix))]
    if not suggesting:
        return
    module, entry = module_of(execution.dispatch)
    setters = [each for each in module.code(entry) if each.op.startswith("OpTensorLayoutSet")]
    tries = [(found, *each) for found in suggesting for each in _suggested(found, setters)]
    tries += [(suggesting[0], *each) for each in _swapped(module, setters)]
    for found, setter, values, call in tries[:MAX_TRIES]:
        edit = Edit(operands={1 + axis: ConstantEdit(n) for axis, n in enumerate(values)})
        edited = interpretation.again(execution, edits={setter.number: edit})
        if interpretation.is_mended(edited, execution, run, found):
            left = {(each.rule, each.instruction) for each in edited.outcome.findings}
            gone = [e for e in run.errors if (e.rule, e.instruction) not in left]
            others = [_without_calls(each) for each in run.findings if each not in gone]
            run.findings[:] = [_moved(found, setter, call), *others]
            return
    run.findings[:] = map(_without_calls, run.findings)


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
