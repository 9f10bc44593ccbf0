"""Mistakes in which a kernel assumes the wrong pitch, offset or order for an operand."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from coopcheck.base.components import Array
from coopcheck.model.jobs import Cause
from coopcheck.numerics.mistakes.wording import listed
from coopcheck.numerics.mistakes.wrong_output import WrongOutput
from coopcheck.numerics.operand import Operand

SWAP = (
    "to multiply in the other order, swap A with B and m with n, transpose neither, and pass "
    "each one's pitch as its leading dimension"
)
Misplace = Callable[[Operand], Operand]
Word = Callable[[list[Operand]], Cause]


def explain(observed: WrongOutput) -> Iterator[Cause]:
    """The same mistake in one, two or all three operands."""
    right = observed.right
    operands = [x for x in (right.a, right.b, right.c) if not x.index]
    tried: set[tuple[Operand, ...]] = set()
    for misplace, word in _mistakes(observed):
        moved = {x.name: wrong for x in operands if _moves(x, wrong := misplace(x))}
        for names in (s for n in range(1, 4) for s in combinations(moved, n)):
            if (key := tuple(moved[name] for name in names)) in tried:
                continue
            tried.add(key)
            if observed.fits(right.having(*key)):
                yield word([x for x in operands if x.name in names])


def _moves(right: Operand, wrong: Operand) -> bool:
    steps = zip(right.shape, right.strides, wrong.strides, strict=True)
    is_same = right.offset == wrong.offset and all(n == 1 or s == t for n, s, t in steps)
    return bool(wrong.index) or not is_same


def _mistakes(observed: WrongOutput) -> Iterator[tuple[Misplace, Word]]:
    yield lambda x: replace(x, by_columns=not x.by_columns), _wrong_order
    yield lambda x: _packed(replace(x, by_columns=not x.by_columns)), _wrong_order
    yield _packed, _says("pitch-ignored", "the pitch of {} is ignored: lines are taken as packed")
    yield (
        lambda x: replace(x, pitch=x.pitch * x.step * x.unit),
        _says(
            "pitch-in-bytes", "the pitch of {} is given in bytes, and taken for a count of elements"
        ),
    )
    yield (
        lambda x: replace(x, pitch=x.pitch // (x.step * x.unit) // x.step * x.step),
        _says("pitch-in-bytes", "the pitch of {} counts elements, and is taken in bytes"),
    )
    for other in (observed.right.a, observed.right.b, observed.right.c):
        text = f"the pitch of {other.name} is used for {{}}"
        yield partial(replace, pitch=other.pitch), _says("pitch-mixed-up", text)
    packed = "the batch stride of {} is assumed packed: "
    yield (
        lambda x: replace(x, batch_stride=x.lines * x.pitch),
        _says("batch-stride", packed + "the number of lines times the pitch"),
    )
    yield (
        lambda x: replace(x, batch_stride=x.rows * x.columns * x.step),
        _says("batch-stride", packed + "rows times columns"),
    )
    yield (
        partial(replace, batch_stride=0),
        _says("batch-stride", "every batch uses the first of {}"),
    )
    yield (
        lambda x: replace(_packed(x), batch_stride=x.rows * x.columns * x.step),
        _says(
            "pitch-ignored",
            "the pitch and the batch stride of {} are ignored: all is taken as packed",
        ),
    )
    yield partial(replace, offset=0), _says("offset-ignored", "the offset of {} is ignored")
    yield _other_complex, _says("complex-layout", "planar and interleaved are mixed up in {}")
    for tile in observed.tiles:
        text = f"each {tile}x{tile} tile of {{}} is transposed, as by the wrong major order"
        yield partial(_tiles_transposed, tile), _says("transposed", text)


def _says(name: str, text: str) -> Word:
    return lambda operands: Cause(name, text.format(listed([x.name for x in operands])))


def _wrong_order(operands: list[Operand]) -> Cause:
    if len(operands) == 1:
        [x] = operands
        other = replace(x, by_columns=not x.by_columns).order
        who, verb = ("the result C", "written") if x.name == "C" else (x.name, "read")
        return Cause("transposed", f"{who} is transposed: it lies {x.order}, and is {verb} {other}")
    lying = listed([f"{x.name} ({x.order})" for x in operands])
    if len({x.order for x in operands}) == 1:
        lying = f"{listed([x.name for x in operands])}, which lie {operands[0].order},"
    text = f"the wrong major order: {lying} are taken the other way, and so transposed"
    return Cause("major-order", text, SWAP if len(operands) == 3 else "")


def _packed(x: Operand) -> Operand:
    return replace(x, pitch=x.line_length * x.step)


def _other_complex(x: Operand) -> Operand:
    if x.parts == 1 or x.is_bytewise:
        return x
    if x.step == 1:
        return replace(x, step=2, plane=1, pitch=2 * x.pitch, batch_stride=2 * x.batch_stride)
    halved = replace(x, step=1, pitch=x.pitch // 2, batch_stride=x.batch_stride // 2)
    return replace(halved, plane=x.batches * halved.batch_stride)


def _tiles_transposed(tile: int, x: Operand) -> Operand:
    _, down, across, _ = x.strides
    if x.step > 1 or tile >= max(x.rows, x.columns):
        return x

    def index(row: Array, column: Array) -> Array:
        shift = column % tile - row % tile
        return np.asarray((row + shift) * down + (column - shift) * across)

    return replace(x, index=index)
