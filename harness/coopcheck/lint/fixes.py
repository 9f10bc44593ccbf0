"""Lines of GLSL that would repair a layout."""

from collections.abc import Sequence

from coopcheck.lint.blocks import intended_block
from coopcheck.lint.layouts import KnownLayout, blocks_along
from coopcheck.spirv.matrices import Transfer
from coopcheck.spirv.module import Module

ORDER = "setTensorLayoutBlockSizeNV before setTensorLayoutDimensionNV"


def setter(name: str, values: Sequence[object]) -> str:
    return f"setTensorLayout{name}NV(layout, {', '.join(map(str, values))})"


def block_size(module: Module, transfer: Transfer, layout: KnownLayout) -> tuple[str, ...]:
    block = intended_block(module, transfer, layout)
    if block == layout.block:
        return ()
    pairs = zip(block, layout.block, strict=True)
    names = [size or ("VALUES_PER_BLOCK" if was == 0 else "...") for size, was in pairs]
    return (setter("BlockSize", names),)


def dimensions(layout: KnownLayout) -> str:
    return setter("Dimension", [dim or f"size{axis}" for axis, dim in enumerate(layout.dims)])


def clamped(layout: KnownLayout) -> str:
    return f"createTensorLayoutNV({len(layout.dims)}, gl_CooperativeMatrixClampModeConstantNV)"


def strides(layout: KnownLayout) -> list[str]:
    least = list(layout.strides or ())
    if least == [1, least[-1]] and least[-1] != 1:
        return [
            "swap the two axes in the dimensions, the strides and the slice",
            "createTensorViewNV(2, false, 1, 0)",
        ]
    for axis in reversed(range(len(least) - 1)):
        count, inner = blocks_along(layout.dims[axis + 1], layout.block[axis + 1]), least[axis + 1]
        least[axis] = max(least[axis] or 0, count * inner) if count and inner else None
    return [setter("Stride", [f"pitch{axis}" if n is None else n for axis, n in enumerate(least)])]


def whole_slice(transfer: Transfer) -> str:
    """The slice that has the matrix's own size."""
    tensor = transfer.tensor
    assert tensor
    spans: list[object] = [f"span{axis}" for axis in range(tensor.rank)]
    if tensor.rank == 2 and not tensor.view_has_dims:
        sides = (transfer.matrix.rows, transfer.matrix.columns)
        spans = [sides[axis] for axis in tensor.permute or (0, 1)]
    pairs = (f"offset{axis}, {span}" for axis, span in enumerate(spans))
    return f"sliceTensorLayoutNV(layout, {', '.join(pairs)})"
