"""How often each invocation enters each block, counted by the interpreter."""

from collections.abc import Sequence
from math import prod

import numpy as np

from coopcheck.base.components import Array
from coopcheck.checking.localise.variant import Variant, blocks_of, opening
from coopcheck.checking.localise.wiring import callbacks_of
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.shader import module_of
from coopcheck.model.dispatch import Dispatch
from coopcheck.spirv.specialize import workgroup_size


def census(dispatch: Dispatch, subgroup_size: int, groups: Sequence[int]) -> dict[str, Array]:
    """By label, a count for each local index, summed over `groups`. Callbacks are left out."""
    variant = Variant(dispatch)
    module, u32 = variant.module, variant.u32
    lanes = prod(workgroup_size(*module_of(dispatch)))
    callbacks = callbacks_of(module, variant.entry)
    functions = [f for f in module.reachable(variant.entry) if f.head.result not in callbacks]
    labels: list[str] = []
    for function in functions:
        blocks, variant.code = blocks_of(function), []
        for label, block in blocks.items():
            cut = block.index(opening(block)) + 1
            variant.code += block[:cut]
            lane = variant.builtin("LocalInvocationIndex", u32)
            variant.count_at(
                variant.emit("OpIAdd", u32, variant.constant(lanes * len(labels)), lane)
            )
            variant.code += block[cut:]
            labels.append(label)
        function.body = variant.code
    counting = variant.with_log(4 * lanes * len(labels))
    outcome = Interpreter(subgroup_size=subgroup_size, workgroups=list(groups)).run(counting)
    counts = np.frombuffer(outcome.buffers[counting.returned[-1]], np.uint32)
    return dict(zip(labels, counts.reshape(-1, lanes), strict=True))
