"""Checks which keys of a `gemm` case go together, and that its output does not overlap itself."""

import numpy as np

from coopcheck.base.components import COMPONENTS
from coopcheck.base.errors import require
from coopcheck.cases.dense.keys import GemmKeys
from coopcheck.numerics.operand import Operand

MAX_COMPLEX_K = 2**13  # two real products have to fit lavapipe 22's limit on iterations
SMALLEST_FACTOR = 2.0**-14  # below it, alpha and beta would be subnormal in f16
ACCUMULATORS = {
    "f16": ("f16", "f32"),
    "bf16": ("bf16", "f32"),
    "e4m3": ("f16", "f32"),
    "e5m2": ("f16", "f32"),
}
PARTNERS = {"e4m3": "e5m2", "e5m2": "e4m3", "s8": "u8", "u8": "s8"}


def check_types(case: GemmKeys) -> None:
    element = COMPONENTS[case.type]
    partners = [case.type, *filter(None, [PARTNERS.get(case.type)])]
    require(
        case.b_type in (None, *partners), "b_type", f"{case.type} goes with {' or '.join(partners)}"
    )
    allowed = ACCUMULATORS.get(case.type, (element.widened,))
    if not element.is_float and case.b_type not in (None, case.type):
        allowed = ("s32", "u32")
    summed = f"{case.type} is summed in {' or '.join(allowed)}"
    require(case.accumulator in (None, *allowed), "accumulator", summed)

    for key, factor in (("alpha", case.alpha), ("beta", case.beta)):
        require(element.is_float or factor == int(factor), key, "must be whole for integers")
        require(not 0 < abs(factor) < SMALLEST_FACTOR, key, "must be 0, or at least 2^-14 in size")
    require(case.beta or not case.c_file, "c_file", "C is read only if beta is not 0")
    if case.complex:
        require(case.type in ("f16", "f32"), "complex", "needs the type f16 or f32")
        require(case.k <= MAX_COMPLEX_K, "k", f"at most {MAX_COMPLEX_K:,} for complex numbers")
    if case.saturate:
        require(not element.is_float, "saturate", "only integers saturate")
        require(case.alpha == 1 and case.beta in (0, 1), "saturate", "is A * B + C, unscaled")
        is_drawn = not (case.a_file or case.b_file)
        require(
            is_drawn, "saturate", "draws its own A and B, on which the order of sums has no effect"
        )
        is_signed = (
            case.b_type in (None, case.type) or (case.accumulator or element.widened) == "s32"
        )
        require(is_signed, "saturate", "products of mixed signs saturate only in s32")
    if case.chain > 1:
        is_closed = (case.accumulator or element.widened) == case.type
        require(is_closed, "chain", "C becomes the next A, so `accumulator` must equal `type`")
        require(case.n == case.k, "chain", "C becomes the next A, so n must equal k")
        require(
            not any((case.a_index, case.c_index, case.b_file)),
            "chain",
            "takes no a_index, c_index or b_file",
        )


def check_kernel(case: GemmKeys) -> None:
    is_plain, is_own = case.kernel == "plain", bool(case.groups)
    require(not (case.tile and is_plain) or is_own, "tile", "the plain kernels have a fixed tile")
    require(
        not case.loop or (is_plain and not is_own),
        "loop",
        "applies only to the built-in plain kernel",
    )
    require(not case.load or not (is_plain or is_own), "load", "is for the khr and nv2 kernels")
    require(not case.invocations or case.kernel == "nv2", "invocations", "is for the nv2 kernel")
    is_sized = case.kernel == "khr" or is_own
    require(
        not case.subgroup_size or is_sized, "subgroup_size", "is for the khr kernel, or your own"
    )
    require(
        not (case.is_binary and case.optimised),
        "optimised",
        "applies only to source files, not to SPIR-V",
    )
    require(not (case.is_binary and case.defines), "defines", "SPIR-V has no macros")


def overlapping_output(c: Operand) -> tuple[str, tuple[str, ...]] | None:
    """Returns the reason and the fix if two elements of C have the same address."""
    if not c.overlaps:
        return None
    positions = c.positions(c.everything)
    order = np.argsort(positions, axis=None, kind="stable")
    first = np.flatnonzero(np.diff(positions.ravel()[order]) == 0)[0]
    pair = [np.unravel_index(flat, c.shape) for flat in order[first : first + 2]]
    names = [
        f"({row}, {column}) of batch {batch}" if c.batches > 1 else f"({row}, {column})"
        for batch, row, column, *_ in pair
    ]
    reason = (
        f"C overlaps itself: elements {names[0]} and {names[1]} are stored to one address, and "
        "the specification does not say which stays. Only inputs may overlap."
    )
    if c.one().overlaps:
        return reason, () if c.index else (f"c_pitch = {c.line_length}, or more",)
    return reason, (f"c_batch_stride = {c.lines * c.pitch // c.step}, or more",)
