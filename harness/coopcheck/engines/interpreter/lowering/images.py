"""Images and texel buffers with no filtering, as loads and stores of their packed texels."""

import re
from typing import NamedTuple

from coopcheck.engines.interpreter.lowering import floats, memory
from coopcheck.engines.interpreter.lowering.context import Context, LoweredPointer, Value, lowers
from coopcheck.engines.interpreter.lowering.emitter import (
    BOOL,
    F16,
    F32,
    F64,
    U32,
    U64,
    UNSIGNED,
    Registers,
    is_float,
)
from coopcheck.model.dispatch import Image
from coopcheck.spirv.module import Instruction

_AXES = {"buffer": 1, "1d": 1, "2d": 2, "3d": 3, "2d-array": 3}
_FORMAT = re.compile(r"([RGBA](8|16|32|64)(?:[RGBA]\2)*)_(UNORM|SNORM|UINT|SINT|SFLOAT)")


class Texel(NamedTuple):
    pointer: LoweredPointer
    is_outside: int  # a register
    channels: list[int]  # for each in memory, its place in a vector
    type: int
    bits: int
    encoding: str


def _image(context: Context, each: Instruction, handle: LoweredPointer) -> Image:
    module, found = context.module, set()
    for variable, element in (context.facts.objects[object] for object in handle.variable):
        key = module.number(variable, "DescriptorSet"), module.number(variable, "Binding"), element
        found |= {d.image for d in context.descriptors if d[:3] == key and d.image}
    if len(found) != 1:
        raise context.refusal(each, "on images that differ" if found else "with no image bound")
    return found.pop()


def _sizes(image: Image) -> tuple[int, ...]:
    width, height, depth = image.extent
    return (
        (width, height * depth) if image.view == "1d-array" else image.extent[: _AXES[image.view]]
    )


def _texel(context: Context, each: Instruction, options: list[str]) -> Texel:
    op, handle = context.op, context.pointer(each.args[0])
    image, coordinates = _image(context, each, handle), context.registers(each.args[1])
    if not (format := _FORMAT.fullmatch(image.format)):
        raise context.refusal(each, f"on the format {image.format}")
    _check_options(context, each, options)
    channels = ["RGBA".index(letter) for letter in format[1] if letter.isalpha()]
    bits, encoding = int(format[2]), format[3]
    type = {16: F16, 32: F32, 64: F64}[bits] if encoding == "SFLOAT" else UNSIGNED[bits // 8]
    offset, is_outside = context.out.zero, context.out.constant(BOOL, 0)
    pitch = len(channels) * bits // 8
    for x, size in zip(coordinates, _sizes(image), strict=False):
        beyond = op("ULessThanEqual", BOOL, context.out.constant(U32, size), x, source=U32)
        is_outside = op("BitwiseOr", BOOL, is_outside, beyond)
        offset = op("Index", U64, offset, x, immediates=(pitch, -1, 0), source=U32)
        pitch *= size
    offset = op("Select", U64, is_outside, context.out.constant(U64, pitch + 4), offset)
    pointer = handle._replace(dynamic=op("IAdd", U64, handle.dynamic, offset))
    return Texel(pointer, is_outside, channels, type, bits, encoding)


def _check_options(context: Context, each: Instruction, options: list[str]) -> None:
    names = options[0].split("|") if options else []
    if unknown := [name for name in names if re.search("Offset|Sample|Grad|Bias", name)]:
        raise context.refusal(each, f"with {unknown[0]}")
    if "Lod" in names and context.out.known.get(context.one(options[1])) != 0:
        raise context.refusal(each, "at a level other than 0")


def _place(texel: Texel) -> tuple[int, ...]:
    return texel.pointer.object, 0, 0, -1


@lowers("OpImageRead", "OpImageFetch")
def _read(context: Context, each: Instruction) -> Value | None:
    texel, type = _texel(context, each, each.args[2:]), context.shapes.scalar(each.type)
    parts: Registers = context.out.fresh(len(texel.channels))
    context.out.emit("Load", texel.type, parts, (texel.pointer.dynamic,), _place(texel))
    source, is_signed = texel.type, texel.encoding[0] == "S"
    if "NORM" in texel.encoding:
        parts, source = floats.normalised(context, parts, source, texel.bits, is_signed), F32
    if is_float(source) != is_float(type):
        raise context.refusal(each, "on an image of another numeric type")
    name = "FConvert" if is_float(type) else "SConvert" if is_signed else "UConvert"
    made = [context.out.constant(type, at == 3) for at in range(4)]
    for at, part in zip(texel.channels, parts, strict=True):
        made[at] = context.op(name, type, part, source=source)
    count = len(context.shapes.leaves(each.type))
    return [context.op("Doubt", type, part, texel.is_outside) for part in made[:count]]


@lowers("OpImageWrite")
def _write(context: Context, each: Instruction) -> None:
    op, texel = context.op, _texel(context, each, each.args[3:])
    source, given = context.scalar_of(each.args[2]), context.registers(each.args[2])
    unset, type, is_signed = context.out.unset(each.number), texel.type, texel.encoding[0] == "S"
    parts: Registers = [given[at] if at < len(given) else unset for at in texel.channels]
    if is_float(source) == ("INT" in texel.encoding):
        raise context.refusal(each, "on an image of another numeric type")
    if "NORM" in texel.encoding:
        parts = _normalised_for_store(context, parts, source, texel)
    elif is_float(type):
        parts = floats.converted(context, "FConvert", parts, source, type)
    else:  # what becomes of a value that does not fit is undefined
        narrow = [op("UConvert", type, part, source=source) for part in parts]
        again = [
            op("SConvert" if is_signed else "UConvert", source, x, source=type) for x in narrow
        ]
        lost = [op("INotEqual", BOOL, *p, source=source) for p in zip(parts, again, strict=True)]
        parts = [op("Doubt", type, *pair) for pair in zip(narrow, lost, strict=True)]
    context.out.emit("Store", type, (), (texel.pointer.dynamic, *parts), _place(texel))
    memory.note_store(context, texel.pointer, texel.bits // 8)


def _normalised_for_store(
    context: Context, parts: Registers, source: int, texel: Texel
) -> Registers:
    """Either neighbouring integer may be stored, so only a value that is one of them is sure."""
    is_signed = texel.encoding == "SNORM"
    parts = floats.converted(context, "FConvert", parts, source, F32)
    made = floats.fixed(context, parts, texel.type, texel.bits, is_signed)
    top = 2 ** (texel.bits - is_signed) - 1
    scaled = [floats.Real(context, F32, part).clamped(-is_signed, 1) * top for part in parts]
    between = [x.compare(floats.LESS | floats.GREATER, x.apply("Round")) for x in scaled]
    return [context.op("Doubt", texel.type, *pair) for pair in zip(made, between, strict=True)]


@lowers("OpImageTexelPointer")
def _texel_pointer(context: Context, each: Instruction) -> Value | None:
    return _texel(context, each, []).pointer._replace(type=context.module[each.type].args[1])


@lowers("OpImageQuerySize", "OpImageQuerySizeLod")
def _size(context: Context, each: Instruction) -> Value | None:
    _check_options(context, each, ["Lod", *each.args[1:]] if each.args[1:] else [])
    image, type = (
        _image(context, each, context.pointer(each.args[0])),
        context.shapes.scalar(each.type),
    )
    return [context.out.constant(type, size) for size in _sizes(image)]
