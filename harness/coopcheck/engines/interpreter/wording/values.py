"""Undefined values that have an effect, and arithmetic that goes wrong."""

from coopcheck import _interpreter
from coopcheck.engines.interpreter.lowering.emitter import F32
from coopcheck.engines.interpreter.wording.event import EventContext, shown
from coopcheck.model.finding import Finding, Level

# As Flaw, in native/interpreter/cell.hpp.
_SHIFT, _CONVERSION, _DOMAIN, _UNWRITTEN = 3, 4, 5, 8
_OUTSIDE_DOMAIN = {
    **dict.fromkeys(("OpSMod", "OpSRem"), "takes a remainder with a negative operand"),
    **dict.fromkeys(("Log", "Log2"), "takes the logarithm of a negative number"),
    **dict.fromkeys(("Sqrt", "InverseSqrt"), "takes the square root of a negative number"),
    **{f"{kind}Clamp": "clamps with a minimum above its maximum" for kind in "FNSU"},
    "Pow": "raises a negative number to a power",
    "SmoothStep": "calls smoothstep with a first edge that is not below the second",
}
_USES = {"Output": "an output", "Address": "an address", "Branch": "a branch"}


def undefined(context: EventContext) -> Finding:
    flaw, site, *place = context.event.values
    origin, use = context.at(site), _USES[context.event.kind.removeprefix("Undefined")]
    reaches = context.related(context.event.site, f"the result reaches {use} here")
    if flaw == _UNWRITTEN:
        buffer, offset = place
        message = (
            f"this reads byte {offset:,} of {context.buffer(buffer)}, which nothing has written, "
            f"and the value reaches {use}"
        )
        return context.finding("unwritten-read", message, reaches, at=origin)
    if flaw == _DOMAIN:
        name = origin.args[1] if origin.op == "OpExtInst" else origin.op
        what = _OUTSIDE_DOMAIN.get(name, f"calls {name.lower()} outside its domain")
        message = f"this {what}: the result is undefined"
        return context.finding("undefined-result", message, reaches, at=origin)
    if flaw == _SHIFT:
        what = "bit field ends past" if "Field" in origin.op else "shift is by at least"
        message = f"this {what} the width of its type: the result is undefined"
        return context.finding("shift-range", message, reaches, at=origin)
    if flaw == _CONVERSION:
        message = "this converts a float that the integer type cannot hold: the result is undefined"
        fix = ("clamp the value first",)
        return context.finding("conversion-range", message, reaches, at=origin, fix=fix)
    module, fix = context.run.program.module, ("",)
    what, there = "an undefined value", "it is undefined here"
    if origin.op == "OpVariable":
        name = module.names.get(origin.result) or f"the variable {origin.result}"
        what, there = f"an unset value of {name}", f"{name} is declared here"
        is_shared = origin.args[0] == "Workgroup"
        fix = (f"store to all of {name} that is read" if is_shared else f"initialise {name}",)
    elif "Group" in origin.op or "Subgroup" in origin.op:
        there = "this reads an invocation that is not active"
    rule = "unset-value" if use == "an output" else "unset-control"
    origins = context.related(site, there)
    return context.finding(rule, f"{what} reaches {use}", origins, fix=fix * bool(fix[0]))


def unset_member(context: EventContext) -> Finding:
    site = context.event.values[1]
    name = context.run.program.module.names.get(context.at(site).result) or "a structure"
    message = f"this stores a member of {name} that was never set, so nothing may use those bytes"
    declared = context.related(site, f"{name} is declared here")
    return context.finding("unset-value", message, declared, level=Level.WARNING)


def division(context: EventContext) -> Finding:
    overflows = "this divides the most negative integer by -1"
    what = overflows if context.event.values[0] else "this divides an integer by zero"
    return context.finding("division-by-zero", f"{what}: the behaviour is undefined")


def non_finite(context: EventContext) -> Finding:
    type, bits, *_ = context.event.values
    if context.event.kind == "Overflow":
        message = f"the result overflows {_interpreter.TYPES[type]}"
        return context.finding("overflow", message, level=Level.NOTE)
    message = f"this makes {shown(F32, bits).replace('nan', 'a NaN')} from finite operands"
    return context.finding("non-finite", message, level=Level.NOTE)
