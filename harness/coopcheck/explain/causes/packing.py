"""Tests whether the shader unpacks the small values of an input in the opposite order.

The order of the nibbles, bytes or other fields within each word of one input is reversed, and the
shader runs again. If every output then equals the reference of the original input, the shader
reads those fields from the wrong end.
"""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array, Component
from coopcheck.checking import interpretation
from coopcheck.explain.causes.miss import Miss
from coopcheck.explain.lineage import Lineage
from coopcheck.model.jobs import Cause
from coopcheck.model.meaning import NamedTensor
from coopcheck.spirv.module import Instruction

MAX_BYTES = 2**24  # of an input, whose bits take a byte each here
MAX_TRIES = 24
_FIELDS = {4: "nibbles", 8: "bytes", 2: "2-bit fields", 1: "bits", 16: "16-bit halves"}
_UNPACKING = ("OpShiftRight", "OpBitFieldUExtract", "OpBitFieldSExtract")


def reversed_order(
    miss: Miss, lineage: Lineage
) -> tuple[Cause, list[tuple[Instruction, str]]] | None:
    """The cause, and the instructions that unpack the wrong element, each with its role."""
    tries = [
        (tensor, width, word)
        for tensor in miss.inputs.values()
        if _is_packed(miss, tensor) and lineage.loads(tensor.buffer).size
        for width, word in _orders(8 * tensor.dtype.itemsize)
    ]
    for tensor, width, word in tries[:MAX_TRIES]:
        if _mends(miss, lineage, tensor, width, word):
            unit = "byte" if word == 8 else f"{word}-bit word"
            text = (
                f"the order of the {_FIELDS[width]} in each {unit} of {tensor.name} is reversed: "
                "the shader takes them from the other end than the reference does"
            )
            return Cause("packing-order", text, is_replayed=False), _unpacking(lineage)
    return None


def _is_packed(miss: Miss, tensor: NamedTensor) -> bool:
    is_integer = isinstance(tensor.type, Component) and not tensor.type.is_float
    return is_integer and len(miss.plan_run.buffers[tensor.buffer]) <= MAX_BYTES


def _orders(element_bits: int) -> Iterator[tuple[int, int]]:
    """The width of a field, and that of the word in which the fields are reversed."""
    for word in dict.fromkeys((element_bits, 8, 32)):
        yield from ((width, word) for width in _FIELDS if width < word)


def _mends(miss: Miss, lineage: Lineage, tensor: NamedTensor, width: int, word: int) -> bool:
    buffers = list(miss.plan_run.buffers)
    memory = np.frombuffer(buffers[tensor.buffer], np.uint8).copy()
    whole = len(memory) - len(memory) % (word // 8)
    memory[:whole] = _reversed(memory[:whole], width, word)
    buffers[tensor.buffer] = memory.tobytes()
    dispatch = replace(miss.execution.dispatch, buffers=tuple(buffers))
    # One workgroup rules out most orders, and costs far less than the whole dispatch.
    for settings in ({"workgroups": [lineage.group]}, {}):
        again = interpretation.again(miss.execution, dispatch, **settings)
        if not interpretation.is_mended(again, miss.execution, miss.plan_run):
            return False
    return True


def _reversed(memory: Array, width: int, word: int) -> Array:
    bits = np.unpackbits(memory, bitorder="little").reshape(-1, word // width, width)
    return np.packbits(bits[:, ::-1].ravel(), bitorder="little")


def _unpacking(lineage: Lineage) -> list[tuple[Instruction, str]]:
    """The shifts come first, each after the instruction that computes its amount."""
    instructions = lineage.instructions_of(lineage.nodes[::-1])
    suspects = []
    for shift in (each for each in instructions if each.op.startswith(_UNPACKING)):
        node = lineage.nodes[lineage.trace.instruction[lineage.nodes] == shift.number][-1]
        amount = lineage.instructions_of(lineage.trace.sources_of(node)[1:2])
        suspects += [(each, "computes the shift") for each in amount]
        suspects.append((shift, "unpacks the value"))
    return suspects or [(each, "computes the value") for each in instructions[:1]]
