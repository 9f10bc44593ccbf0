"""Instructions that only rearrange scalars, or reinterpret their bits."""

from coopcheck.engines.interpreter.lowering.context import Context, Value, lowers
from coopcheck.engines.interpreter.lowering.emitter import (
    BOOL,
    BYTES,
    U64,
    UNSIGNED,
    Registers,
    is_float,
)
from coopcheck.spirv.matrices import MATRIX
from coopcheck.spirv.module import Instruction


@lowers("OpCopyObject", "OpCopyLogical", "OpExpectKHR", "OpImage", "OpSampledImage")
def _same(context: Context, each: Instruction) -> Value | None:
    return context.value(each.args[0])


@lowers("OpNop", "OpAssumeTrueKHR", "OpLifetimeStart", "OpLifetimeStop")
def _hint(context: Context, each: Instruction) -> None:
    pass


@lowers("OpUndef")
def _undefined(context: Context, each: Instruction) -> Value | None:
    return [context.out.unset(each.number)] * len(context.shapes.leaves(each.type))


@lowers("OpReadClockKHR")
def _clock(context: Context, each: Instruction) -> Value | None:
    constant = context.out.constant
    leaves = context.shapes.leaves(each.type)
    return [context.op("Doubt", type, constant(type, 0), constant(BOOL, 1)) for type in leaves]


@lowers("OpCompositeConstruct", "OpCompositeConstructReplicateEXT")
def _construct(context: Context, each: Instruction) -> Value | None:
    made = [register for part in each.args for register in context.registers(part)]
    if len(made) == 1:
        context.note_spread(each, made[0])
    return made * (len(context.shapes.leaves(each.type)) // max(len(made), 1))


def _part(context: Context, each: Instruction, whole: str, indices: list[str]) -> slice:
    type, first = context.module[whole].type, 0
    for index in map(int, indices):
        if context.module[type].op == MATRIX:
            context.facts.element_access = context.facts.element_access or each
        if context.module[type].op != "OpTypeStruct" and index >= (context.shapes.count(type) or 0):
            return slice(0)  # how many elements an invocation holds is the device's choice
        type, offset = context.shapes.member(type, index)
        first += offset
    return slice(first, first + len(context.shapes.leaves(type)))


@lowers("OpCompositeExtract")
def _extract(context: Context, each: Instruction) -> Value | None:
    whole, *indices = each.args
    return context.registers(whole)[_part(context, each, whole, indices)] or _undefined(
        context, each
    )


@lowers("OpCompositeInsert")
def _insert(context: Context, each: Instruction) -> Value | None:
    part, whole, *indices = each.args
    made = list(context.registers(whole))
    if (place := _part(context, each, whole, indices)).stop:
        made[place] = context.registers(part)
    return made


@lowers("OpVectorShuffle")
def _shuffle(context: Context, each: Instruction) -> Value | None:
    both = [*context.registers(each.args[0]), *context.registers(each.args[1])]
    picks = map(int, each.args[2:])
    return [both[at] if at < len(both) else context.out.unset(each.number) for at in picks]


@lowers("OpVectorExtractDynamic", "OpVectorInsertDynamic")
def _dynamic(context: Context, each: Instruction) -> Value | None:
    out, vector, index = context.out, context.registers(each.args[0]), each.args[-1]
    home = out.variable(len(vector))
    out.move(home, vector)
    how = 1, len(vector), context.subject("a vector")
    source = context.scalar_of(index)
    at = context.op("Index", U64, out.zero, context.one(index), immediates=how, source=source)
    place = home.start, len(home), 0
    if "Extract" in each.op:
        return [context.op("Gather", 0, at, immediates=place)]
    out.emit("Scatter", 0, (), (at, context.one(each.args[1])), place)
    return out.copy(home)


@lowers("OpSelect")
def _select(context: Context, each: Instruction) -> Value | None:
    conditions, taken, other = map(context.registers, each.args)
    conditions = list(conditions) * (len(taken) // len(conditions))
    rows = zip(context.shapes.leaves(each.type), conditions, taken, other, strict=True)
    return [context.op("Select", *row) for row in rows]


def reinterpreted(context: Context, parts: Registers, source: int, type: int) -> Registers:
    op, size, wanted = context.op, BYTES[source], BYTES[type]
    if size == wanted:
        return parts if source == type else [op("Bitcast", type, p, source=source) for p in parts]
    if is_float(source):
        parts = [op("Bitcast", UNSIGNED[size], part, source=source) for part in parts]
    while size < wanted:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [op("Pair", UNSIGNED[2 * size], *pair, source=UNSIGNED[size]) for pair in pairs]
        size *= 2
    if size > wanted:
        parts = [
            op("Cut", UNSIGNED[wanted], part, immediates=(offset,), source=UNSIGNED[size])
            for part in parts
            for offset in range(0, size, wanted)
        ]
    return reinterpreted(context, parts, UNSIGNED[wanted], type)


@lowers("OpBitcast", "PackDouble2x32", "UnpackDouble2x32")
def _bitcast(context: Context, each: Instruction) -> Value | None:
    source, type = context.scalar_of(each.args[0]), context.shapes.scalar(each.type)
    return reinterpreted(context, context.registers(each.args[0]), source, type)
