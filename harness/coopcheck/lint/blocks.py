"""Works out the block size that a load was meant to have."""

from math import prod

from coopcheck.lint.layouts import Known, KnownLayout, blocks_along
from coopcheck.numerics.formats import FORMATS
from coopcheck.spirv.matrices import Transfer
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import ACCESS_CHAINS, integer, pointee, size_of


def intended_block(module: Module, transfer: Transfer, layout: KnownLayout) -> Known:
    """Puts all of a block's values on the axis that most of the evidence points to."""
    assert transfer.tensor
    rank, decode = transfer.tensor.rank, transfer.tensor.decode
    if not decode:
        return (1,) * rank
    if None in layout.block or sum(size not in (0, 1) for size in layout.block) > 1:
        return tuple(1 if size == 0 else size for size in layout.block)
    count = prod(size or 1 for size in layout.block)
    if count == 1 and 0 in layout.block and not (count := _values_per_block(module, decode)):
        return tuple(size or None for size in layout.block)
    read, along_k = axes_read(module, decode), _k_axis(transfer)

    def evidence(axis: int) -> int:
        block, dim = _on_axis(rank, axis, count), layout.dims[axis]
        signs = (  # each with its weight
            (8, dim is None or dim % count == 0),  # whole blocks fit on this axis
            (4, _has_packed_strides(layout, block)),
            (3, axis == along_k),
            (2, read == {axis}),  # the decode function reads only this coordinate
            (2, read == {axis} and layout.block[axis] == 0),
        )
        return sum(weight for weight, holds in signs if holds)

    return _on_axis(rank, max(reversed(range(rank)), key=evidence), count)


def axes_read(module: Module, function: str, parameter: int = 2) -> set[int] | None:
    """Which of coordInBlock's values a decode function uses. None if that is not plain."""
    found = module.functions[function]
    aliases, axes = {found.parameters[parameter].result}, set[int]()
    for each in found.body:
        if aliases.isdisjoint(each.args):
            continue
        if each.op == "OpCompositeExtract":
            axes.add(int(each.args[1]))
        elif each.op == "OpStore" or each.op in ("OpLoad", "OpCopyObject"):
            aliases.add(each.result or each.args[0])
        elif each.op in ACCESS_CHAINS and (axis := integer(module, each.args[-1])) is not None:
            axes.add(axis)
        elif each.op == "OpFunctionCall":
            for at in (at for at, id in enumerate(each.args[1:]) if id in aliases):
                if (inner := axes_read(module, each.args[0], at)) is None:
                    return None
                axes |= inner
        else:
            return None
    return axes


def block_type(module: Module, decode: str) -> str:
    return pointee(module, module.functions[decode].parameters[0].result)


def _on_axis(rank: int, axis: int, count: int) -> tuple[int, ...]:
    return tuple(count if each == axis else 1 for each in range(rank))


def _k_axis(transfer: Transfer) -> int | None:
    """The layout's axis along which a product sums, which is where quantized blocks lie."""
    tensor = transfer.tensor
    assert tensor
    if tensor.view_has_dims:
        return None
    order = tensor.permute or tuple(range(tensor.rank))
    return order[-2 if transfer.matrix.use == "b" and tensor.rank > 1 else -1]


def _has_packed_strides(layout: KnownLayout, block: tuple[int, ...]) -> bool:
    if not layout.strides or len(block) < 2 or None in layout.strides:
        return False
    grid = [blocks_along(*each) or 0 for each in zip(layout.dims, block, strict=True)]
    return all(stride == prod(grid[axis + 1 :]) for axis, stride in enumerate(layout.strides))


def _values_per_block(module: Module, decode: str) -> int:
    """Assumes the commonest format whose blocks have the size of the callback's block type."""
    size = size_of(module, block_type(module, decode))
    return next((f.values for f in FORMATS.values() if f.block.itemsize == size), 0)
