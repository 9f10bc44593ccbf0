"""Warns of a function whose result is small, but whose permitted formula overflows.

Vulkan defines the precision of some functions only as "inherited from" a formula (the appendix
"Vulkan Environment for SPIR-V", under "Precision and Operation of SPIR-V Instructions"). A driver
may use that very formula. Where a step in it overflows, the driver gives a NaN or an infinity,
although the true result is an ordinary number and other drivers return it.

The interpreter does not keep operands, so a variant of the shader counts the calls whose argument
is that large. It runs only if some stored value has no finite bound, as every such result does.
"""

from collections.abc import Callable, Iterator
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from coopcheck.checking.executions import Execution
from coopcheck.checking.interpretation import was_abandoned
from coopcheck.checking.localise.variant import Variant
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.shader import module_of
from coopcheck.explain.instrumenting import interpreted_log
from coopcheck.model.finding import Finding, Level
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import bits_of


class InheritedFormula(NamedTuple):
    text: str
    limit: Callable[[float], float]  # the largest safe argument, given the type's largest value
    outcome: str
    fix: str


_USE_LOG = "use log(2 * abs(x)), with the sign of x, for large arguments"
_FORMULAS = {
    "Tanh": InheritedFormula(
        "sinh(x) / cosh(x)", log, "NaN", "clamp the argument, as in tanh(clamp(x, -10.0, 10.0))"
    ),
    "Asinh": InheritedFormula("log(x + sqrt(x * x + 1))", sqrt, "an infinity", _USE_LOG),
    "Acosh": InheritedFormula("log(x + sqrt(x * x - 1))", sqrt, "an infinity", _USE_LOG),
}
_LARGEST = {16: float(np.finfo(np.float16).max), 32: float(np.finfo(np.float32).max)}


def inner_overflows(execution: Execution) -> Iterator[Finding]:
    module, entry = module_of(execution.dispatch)
    calls = [each for each in module.code(entry) if _is_at_risk(module, each)]
    if not calls or was_abandoned(execution) or not _has_unbounded_value(execution):
        return
    variant = Variant(execution.dispatch)
    slots = {call.number: slot for slot, call in enumerate(calls)}
    for function in variant.module.reachable(variant.entry):
        variant.code = []
        for each in function.body:
            variant.code.append(each)
            if each.number in slots:
                _count_if_large(variant, each, slots[each.number], spare_slot=len(calls))
        function.body = variant.code
    try:
        counts = interpreted_log(variant, len(calls) + 1, execution)
    except RefusalError:
        return
    for call, count in zip(calls, counts.tolist(), strict=False):
        if count:
            yield _finding(module, call)


def _is_at_risk(module: Module, each: Instruction) -> bool:
    if each.op != "OpExtInst" or each.args[1] not in _FORMULAS:
        return False
    return bits_of(module, each.type) in _LARGEST


def _has_unbounded_value(execution: Execution) -> bool:
    stores = (written for each in execution.outcome.written.values() for written in each)
    return any(not np.isfinite(part.bounds).all() for each in stores for part in each.parts())


def _limit(module: Module, call: Instruction) -> float:
    return _FORMULAS[call.args[1]].limit(_LARGEST[bits_of(module, call.type)])


def _count_if_large(variant: Variant, call: Instruction, slot: int, spare_slot: int) -> None:
    """The calls with a small argument are counted in the spare slot, which saves a branch."""
    module, (library, _, argument) = variant.module, call.args
    type, f32 = module[call.type], variant.type("Float", 32)
    size = variant.emit("OpExtInst", call.type, library, "FAbs", argument)
    sizes = [size]
    if type.op == "OpTypeVector":
        indices = range(int(type.args[1]))
        sizes = [variant.emit("OpCompositeExtract", type.args[0], size, i) for i in indices]
    if bits_of(module, call.type) != 32:
        sizes = [variant.emit("OpFConvert", f32, each) for each in sizes]
    limit = variant.declare("OpConstant", f32, _limit(module, call))
    chosen = variant.constant(spare_slot)
    for each in sizes:
        is_large = variant.emit("OpFOrdGreaterThan", variant.bool, each, limit)
        chosen = variant.emit("OpSelect", variant.u32, is_large, variant.constant(slot), chosen)
    variant.count_at(chosen)


def _finding(module: Module, call: Instruction) -> Finding:
    name = call.args[1]
    formula = _FORMULAS[name]
    message = (
        f"{name.lower()} gets an argument beyond {_limit(module, call):.3g} in magnitude. Vulkan "
        f"lets a driver compute {formula.text}, which overflows there, so some drivers give "
        f"{formula.outcome}"
    )
    finding = Finding(rule="overflow", level=Level.WARNING, message=message, fix=(formula.fix,))
    return finding.at(call.place.file, call.place.line, call.number, name)
