"""Lays a case's push constants out as the shader declares them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from coopcheck.base.errors import ParameterError
from coopcheck.base.expression import ExpressionError, Number
from coopcheck.cases.bindings.layout import Part, lay_out
from coopcheck.model.buffers import round_up
from coopcheck.spirv.interface import push_variable
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import pointee

MAX_BYTES = 4096


@dataclass(frozen=True)
class Push:
    words: tuple[int, ...] = ()
    addresses: tuple[str, ...] = ()  # the buffers whose addresses are among the words
    places: tuple[int, ...] = ()  # of those addresses, in bytes
    offsets: tuple[int, ...] = ()  # and what is added to each


def push_block(module: Module, entry: str) -> Part | None:
    variable = push_variable(module, entry)
    return Part(module, pointee(module, variable)) if variable else None


def push_of(
    module: Module, entry: str, given: Any, sizes: dict[str, Number], buffers: Collection[str]
) -> Push:
    """`given` is a table by name, or a list in order. "&NAME" is a buffer's address."""
    if not (block := push_block(module, entry)):
        return Push()
    if (size := block.size) > MAX_BYTES:
        raise ParameterError("push", f"the shader has {size:,} bytes; the limit is {MAX_BYTES:,}")
    try:
        laid = lay_out(block, {} if given is None else given, sizes, buffers)
    except ExpressionError as error:
        raise ParameterError("push", str(error)) from error
    words = np.frombuffer(laid.memory.ljust(round_up(len(laid.memory), 4), b"\0"), "<u4")
    return Push(
        tuple(words.tolist()),
        tuple(each.buffer for each in laid.addresses.values()),
        places=tuple(laid.addresses),
        offsets=tuple(each.offset for each in laid.addresses.values()),
    )
