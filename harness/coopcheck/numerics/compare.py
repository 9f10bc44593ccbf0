"""Compares one job's output buffer with the reference, and sorts what differs by symptom."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coopcheck.base.components import Array
from coopcheck.model.buffers import Output
from coopcheck.model.disagreement import Symptom
from coopcheck.numerics.blocks_of_rows import LARGE, for_blocks_of_rows


@dataclass(frozen=True)
class Comparison:
    buffer: bytes
    wrong: Array  # a mask over the matrix
    outside: Array  # positions in the buffer, off the matrix, that lost their sentinel
    is_untyped: bool = False  # so nothing was compared, and the mask, however large, is empty

    @property
    def agrees(self) -> bool:
        return self.is_untyped or not (self.wrong.any() or self.outside.size)


def compare(output: Output, buffer: bytes) -> Comparison:
    if not output.is_typed:
        return Comparison(buffer, np.broadcast_to(False, output.expected.shape), np.arange(0), True)
    matrix = output.read(buffer)
    right = np.empty(matrix.shape, bool)

    def judge(rows: slice) -> None:
        with np.errstate(invalid="ignore"):  # signalling NaNs, and infinity minus infinity
            actual = matrix[rows].astype(np.float64)
            # Between numbers, equality is equality of bits, except for the sign of zero, which
            # Vulkan does not preserve. A NaN fails both tests.
            if output.tolerance is None:
                is_wide = matrix.dtype == output.expected.dtype  # as 64-bit integers need
                right[rows] = (matrix[rows] if is_wide else actual) == output.expected[rows]
            else:
                right[rows] = np.abs(actual - output.expected[rows]) <= output.tolerance[rows]
            if output.accepts_nan:
                due = output.expected[rows]
                right[rows] |= (actual == due) | (np.isnan(actual) & np.isnan(due))

    for_blocks_of_rows(judge, len(matrix), matrix.size >= LARGE)
    wrong = _anywhere(~right)
    if output.ignored is not None:
        wrong &= ~output.ignored
    outside = output.placement.padding_mask()
    outside &= np.frombuffer(buffer, output.component.bits) != output.component.sentinel
    return Comparison(buffer, wrong, np.flatnonzero(outside))


def _anywhere(mask: Array) -> Array:
    """Marks each element that has a marked value, for outputs whose elements are records."""
    return np.asarray(mask.any(axis=2)) if mask.ndim == 3 else mask


def symptoms(
    output: Output, found: Comparison, rerun_with_zero_padding: Callable[[], bytes]
) -> dict[Symptom, Array]:
    """A mask over the matrix for each symptom that its elements can have.

    A NaN only hints that poison was read; a value that follows the padding proves it.
    """
    bits = output.placement.view(found.buffer, output.component.bits)
    before = output.placement.view(output.contents(), bits.dtype)
    unwritten = found.wrong & ~_anywhere(bits != before)
    written = found.wrong & ~unwritten
    follows_padding = np.zeros_like(written)
    if written.any():
        again = output.placement.view(rerun_with_zero_padding(), bits.dtype)
        follows_padding = _anywhere(bits != again)
    return {
        Symptom.WRONG_VALUE: written & ~follows_padding,
        Symptom.NEVER_WRITTEN: unwritten,
        Symptom.READ_PADDING: written & follows_padding,
    }
