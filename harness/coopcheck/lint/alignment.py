"""The rules for where a load or store starts, and for the stride of the KHR forms."""

from collections.abc import Iterator

from coopcheck.lint import values
from coopcheck.lint.finding import LintMessage
from coopcheck.lint.values import KnownPointer, Value
from coopcheck.numerics.addressing import rules
from coopcheck.spirv.matrices import Transfer
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import chain, integer, pointee, size_of, steps


def element_bytes(module: Module, transfer: Transfer) -> int:
    """The size of an element of the array pointed into. Offsets and KHR strides count these."""
    root, indices = chain(module, transfer.pointer)
    walked = list(steps(module, pointee(module, root), [integer(module, id) for id in indices]))
    return (walked and walked[-1].stride) or size_of(module, pointee(module, transfer.pointer))


def byte_offset(module: Module, pointer: Value) -> Value:
    """Returns the offset from the start of a variable. A buffer reference's value is unknown."""
    if not isinstance(pointer, KnownPointer) or module[pointer.root].op != "OpVariable":
        return None
    offset: Value = 0
    known = [values.exact(index) for index in pointer.indices]
    walked = steps(module, pointee(module, pointer.root), known)
    for step, index in zip(walked, pointer.indices, strict=True):
        if step.offset and not module.annotations.get(step.composite.result):
            return None  # the driver lays this struct out
        for term in (step.offset, values.compute("IMul", (index, step.stride), 64, 64)):
            offset = values.compute("IAdd", (offset, term), 64, 64)
    return offset


def outcomes(
    module: Module, transfer: Transfer, offset: Value, stride: Value
) -> Iterator[LintMessage | str]:
    """The offset is in bytes, and the stride in elements. A string names what is undecided."""
    unit, place = transfer.alignment, transfer.instruction.place
    size = element_bytes(module, transfer) or 1
    multiple = f"a multiple of {max(1, unit // size)}"

    if (rest := _remainder(offset, unit)) is None:
        yield "alignment"
    elif rest:
        what = "tensor" if transfer.tensor else "matrix"
        if not isinstance(offset, int):
            text = f"the {what} starts {rest} bytes past a multiple of {_modulus(offset, unit)}"
        else:
            text = rules.misaligned(what, offset, unit)
        fix = f"make the element offset {multiple}"
        if transfer.tensor:
            fix += ", and slice to the rest"
        yield LintMessage(place, text, (fix,), rule="misaligned")

    if not transfer.stride:
        return
    in_bytes = values.compute("IMul", (stride, size), 64, 64)
    if stride == 0 and transfer.is_store:
        line = transfer.matrix.rows if transfer.is_column_major else transfer.matrix.columns
        fix = f"make the stride at least {-(-line * transfer.matrix.bytes // size)}"
        yield LintMessage(
            place, "a store's stride must be greater than 0", (fix,), rule="overlapping-store"
        )
    elif (rest := _remainder(in_bytes, unit)) is None:
        yield "stride"
    elif rest:
        text = f"the stride is {rest} bytes past a multiple of {_modulus(in_bytes, unit)}"
        if isinstance(in_bytes, int):
            text = f"the stride is {in_bytes} bytes, not a multiple of {unit}"
        yield LintMessage(place, text, (f"make the stride {multiple}",), rule="misaligned")


def _modulus(value: Value, unit: int) -> int:
    return min(unit, 1 << values.low_bits(value).count)


def _remainder(value: Value, unit: int) -> int | None:
    """Returns a non-zero number if the value is surely no multiple, and None if it may be one."""
    if isinstance(value, int):
        return value % unit
    if unit & (unit - 1):
        return None
    rest = values.low_bits(value).value % unit
    return rest if rest or _modulus(value, unit) == unit else None
