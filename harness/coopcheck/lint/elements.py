"""Describes in words what an engine saw one element of a matrix load or store do."""

from collections.abc import Sequence

from coopcheck.lint.blocks import block_type
from coopcheck.lint.finding import LintMessage
from coopcheck.lint.judge import TensorUse
from coopcheck.spirv.integers import signed
from coopcheck.spirv.matrices import Transfer
from coopcheck.spirv.types import size_of


def stored_twice(transfer: Transfer, number: int) -> LintMessage:
    text = f"{_element(transfer, number)} is stored where another one is: no winner is defined"
    return LintMessage(transfer.instruction.place, text, rule="overlapping-store")


def outside_tensor(transfer: Transfer, number: int) -> LintMessage:
    text = f"{_element(transfer, number)} is outside the tensor: the result is undefined"
    return LintMessage(transfer.instruction.place, text)


def outside_memory(
    transfer: Transfer, use: TensorUse | None, number: int, offset: int, where: str
) -> LintMessage:
    what, fix = f"byte {offset:,}", tuple[str, ...]()
    if use and use.tensor.decode:
        block = size_of(use.module, block_type(use.module, use.tensor.decode))
        what, fix = f"the block of {block} bytes at {what}", use.block_fix()
    text = f"{_element(transfer, number)} {transfer.verb}s {what}, {where}"
    return LintMessage(transfer.instruction.place, text, fix, rule="out-of-bounds")


def layout_values(use: TensorUse, strides: Sequence[int]) -> str:
    layout = use.layout
    named = {
        "block size": layout.block,
        "dimensions": layout.dims,
        "strides": tuple(strides),
        "offset": tuple(signed(each or 0, 32) for each in layout.offset),
        "span": layout.span,
        "view dimensions": use.view and use.tensor.view_has_dims and use.view.dims,
    }
    return ", ".join(f"{name} {values}" for name, values in named.items() if values)


def _element(transfer: Transfer, number: int) -> str:
    return f"element {divmod(number, transfer.matrix.columns)}"
