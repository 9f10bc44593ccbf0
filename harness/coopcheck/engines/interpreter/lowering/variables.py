"""Variables: private ones are registers, built-in ones are computed, and the rest are objects."""

from math import prod

from coopcheck.engines.interpreter.lowering.context import (
    REGISTERS,
    SETTINGS,
    Context,
    LoweredPointer,
    Value,
    lowers,
)
from coopcheck.engines.interpreter.lowering.emitter import (
    BYTES,
    F16,
    F32,
    F64,
    KEEPS_SPECIALS,
    KEEPS_SUBNORMALS,
    RTE,
    RTZ,
    U32,
    Registers,
)
from coopcheck.engines.interpreter.lowering.traits import traits_of_variable
from coopcheck.spirv.module import Instruction
from coopcheck.spirv.specialize import workgroup_size
from coopcheck.spirv.types import ARRAYS

DESCRIBED = ("StorageBuffer", "Uniform", "UniformConstant")
_CONTROLS = {
    "RoundingModeRTE": RTE,
    "RoundingModeRTZ": RTZ,
    "DenormPreserve": KEEPS_SUBNORMALS,
    "SignedZeroInfNanPreserve": KEEPS_SPECIALS,
}


def declare(context: Context, entry: str) -> None:
    module, out = context.module, context.out
    for mode in module.in_preamble("OpExecutionMode"):
        if mode.args[0] == entry and mode.args[1] in _CONTROLS:
            type = next(each for each in (F16, F32, F64) if 8 * BYTES[each] == int(mode.args[2]))
            out.controls[type] |= _CONTROLS[mode.args[1]]
    out.site = module.functions[entry].head.number
    settings = out.fresh(4)
    out.emit("Load", U32, settings, (out.zero,), (SETTINGS, 0, 0, -1))
    lane = out.op("Identify", U32, immediates=(3,))
    context.settings = {
        "SubgroupSize": settings[3],
        "LocalInvocationIndex": lane,
        "SubgroupLocalInvocationId": out.op("UMod", U32, lane, settings[3]),
    }
    used = {id for each in module.code(entry) for id in each.args}
    for each in module.declarations:
        if each.op != "OpVariable" or each.result not in used:
            continue
        out.site = each.number
        if each.args[0] == "Private":
            context.values[each.result] = private(context, each) or ()
        elif each.args[0] == "Input":
            values = _built_in(context, each, settings[:3], workgroup_size(module, entry))
            context.values[each.result] = pointer = _in_registers(context, each)
            out.move(pointer.variable, values)
        else:
            context.values[each.result] = _in_memory(context, each)


def _in_registers(context: Context, each: Instruction) -> LoweredPointer:
    if isinstance(known := context.values.get(each.result), LoweredPointer):
        return known  # from an earlier call of its function
    type = context.module[each.type].args[1]
    registers = context.out.variable(len(context.shapes.leaves(type)))
    name = context.module.names.get(each.result, "")
    return LoweredPointer(type, REGISTERS, context.out.zero, variable=registers, name=name)


@lowers("OpVariable")
def private(context: Context, each: Instruction) -> Value | None:
    pointer, out = _in_registers(context, each), context.out
    if each.args[1:]:
        out.move(pointer.variable, context.registers(each.args[1]))
    elif pointer.variable:
        where = pointer.variable.start, len(pointer.variable)
        is_structure = context.module[pointer.type].op == "OpTypeStruct"
        out.emit("Fill", 0, (), (out.unset(each.number, is_structure),), where)
    return pointer


def _in_memory(context: Context, each: Instruction) -> LoweredPointer:
    module, objects = context.module, context.facts.objects
    if each.args[0] not in (*DESCRIBED, "Workgroup", "PushConstant"):
        raise context.refusal(each, f"in the storage class {each.args[0]}")
    type, count = module[each.type].args[1], 1
    is_array = each.args[0] in DESCRIBED and module[type].op in ARRAYS
    if is_array:
        key = module.number(each.result, "DescriptorSet"), module.number(each.result, "Binding")
        given = (d.element + 1 for d in context.descriptors if (d.set, d.binding) == key)
        count = context.shapes.count(type) or max(given, default=1)
    if len(objects) + count >= 2**15:
        raise context.refusal(each, "with more than 32,767 descriptors")
    own = range(len(objects), len(objects) + count)
    objects += [(each.result, element) for element in range(count)]
    name = module.names.get(each.result, "")
    pointer = LoweredPointer(type, own.start, context.out.zero, 0, own, name)
    return pointer._replace(is_descriptors=is_array, traits=traits_of_variable(context, each))


def _built_in(
    context: Context, each: Instruction, groups: Registers, size: tuple[int, ...]
) -> Registers:
    op, settings = context.op, context.settings
    lane, width = settings["LocalInvocationIndex"], settings["SubgroupSize"]
    [name] = context.module.decoration(each.result, "BuiltIn") or ["that is not built in"]
    name = name.removesuffix("KHR")

    def number(value: int) -> int:
        return context.out.constant(U32, value)

    def local(axis: int) -> int:
        if size[axis] in (1, prod(size)):
            return lane if size[axis] > 1 else number(0)
        return op("UMod", U32, op("UDiv", U32, lane, number(prod(size[:axis]))), number(size[axis]))

    def group(axis: int) -> int:
        return op("Identify", U32, immediates=(axis,))

    if name in settings:
        return [settings[name]]
    if name.endswith("Mask"):
        own = settings["SubgroupLocalInvocationId"]
        after = op("IAdd", U32, own, number(1))
        ends = {"Eq": (own, after), "Ge": (own, width), "Gt": (after, width)}
        ends |= {"Le": (number(0), after), "Lt": (number(0), own)}
        return [mask_word(context, *ends[name[8:10]], word) for word in range(4)]
    match name:
        case "LocalInvocationId":
            return [local(axis) for axis in range(3)]
        case "WorkgroupId":
            return [group(axis) for axis in range(3)]
        case "GlobalInvocationId":
            starts = [op("IMul", U32, group(axis), number(size[axis])) for axis in range(3)]
            return [op("IAdd", U32, start, local(axis)) for axis, start in enumerate(starts)]
        case "NumWorkgroups":
            return groups
        case "WorkgroupSize":
            return [number(each) for each in size]
        case "SubgroupId":
            return [op("UDiv", U32, lane, width)]
        case "NumSubgroups":
            return [op("BlocksAlong", U32, number(prod(size)), width)]
        case "DeviceIndex":
            return [number(0)]
    raise context.refusal(each, name)


def mask_word(context: Context, start: int, end: int, word: int) -> int:
    """Of the mask that has the bits from one register's number up to the other's."""
    below = (context.op("MaskWord", U32, each, immediates=(word,)) for each in (start, end))
    return context.op("BitwiseXor", U32, *below)
