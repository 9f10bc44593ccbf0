"""Tensor layouts and views, as lists of words that also remember which setter gave what."""

from collections.abc import Sequence

from coopcheck.engines.interpreter.lowering.context import Context, Value, lowers
from coopcheck.engines.interpreter.lowering.emitter import BOOL, U32
from coopcheck.spirv.matrices import rank_of
from coopcheck.spirv.module import Instruction

Fields = dict[str, Sequence[int]]

_BY_AXIS = ("block", "dims", "span", "offset", "block_at_dims", "strides")
_SINGLE = ("block_site", "dims_site", "span_site", "strides_site", "is_late", "clamp_value")


def layout_fields(words: Sequence[int], rank: int) -> Fields:
    return _split(words, dict.fromkeys(_BY_AXIS, rank) | dict.fromkeys(_SINGLE, 1))


def view_fields(words: Sequence[int], rank: int) -> Fields:
    return _split(words, {"dims": rank, "strides": rank, "clip": 4, "dims_site": 1})


def _split(words: Sequence[int], lengths: dict[str, int]) -> Fields:
    fields, first = {}, 0
    for name, length in lengths.items():
        fields[name] = words[first : first + length]
        first += length
    return fields


def _packed(context: Context, extents: Sequence[int]) -> list[int]:
    strides = [context.out.constant(U32, 1)]
    for extent in extents[:0:-1]:
        strides.insert(0, context.op("IMul", U32, strides[0], extent))
    return strides


@lowers(
    "OpCreateTensorLayoutNV",
    "OpTensorLayoutSliceNV",
    *(f"OpTensorLayoutSet{name}NV" for name in ("BlockSize", "Dimension", "Stride", "ClampValue")),
)
def _layout(context: Context, each: Instruction) -> Value | None:
    op, rank = context.op, rank_of(context.module, each.type)
    zero, one, site = (context.out.constant(U32, value) for value in (0, 1, each.number))
    words = context.registers(each.args[0]) if each.args else [zero] * (6 * rank + 6)
    fields, given = layout_fields(words, rank), [context.one(id) for id in each.args[1:]]
    if "Create" in each.op:
        fields.update(block=[one] * rank, block_at_dims=[one] * rank)
    elif "BlockSize" in each.op:
        is_late = op("INotEqual", BOOL, fields["dims_site"][0], zero, source=U32)
        fields.update(block=given, block_site=[site], is_late=[is_late])
    elif "Dimension" in each.op:
        grid = [op("BlocksAlong", U32, *pair) for pair in zip(given, fields["block"], strict=True)]
        fields.update(dims=given, span=given, offset=[zero] * rank, strides=_packed(context, grid))
        fields.update(block_at_dims=fields["block"], dims_site=[site], span_site=[site])
        fields.update(strides_site=[zero], is_late=[zero])
    elif "Stride" in each.op:
        fields.update(strides=given, strides_site=[site])
    elif "Slice" in each.op:
        pairs = zip(fields["offset"], given[::2], strict=True)
        offset = [op("IAdd", U32, *pair) for pair in pairs]
        fields.update(offset=offset, span=given[1::2], span_site=[site])
    else:
        fields.update(clamp_value=given)
    return [word for field in fields.values() for word in field]


@lowers(
    "OpCreateTensorViewNV",
    *(f"OpTensorViewSet{name}NV" for name in ("Dimension", "Stride", "Clip")),
)
def _view(context: Context, each: Instruction) -> Value | None:
    rank = rank_of(context.module, each.type)
    zero, most, site = (context.out.constant(U32, value) for value in (0, -1, each.number))
    words = context.registers(each.args[0]) if each.args else [zero] * (2 * rank + 5)
    fields, given = view_fields(words, rank), [context.one(id) for id in each.args[1:]]
    if "Dimension" in each.op:
        fields.update(dims=given, strides=_packed(context, given), dims_site=[site])
    elif "Stride" in each.op:
        fields.update(strides=given)
    else:
        fields.update(clip=given or [zero, most, zero, most])
    return [word for field in fields.values() for word in field]
