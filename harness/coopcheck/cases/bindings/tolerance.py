"""The default tolerance of a whole shader. A larger error is examined for rounding."""

import numpy as np

from coopcheck.base.components import Array
from coopcheck.spirv.matrices import MATRIX, MULTIPLY
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import scalar_name

# By the coarsest type that the shader rounds to.
TOLERANCES = {"f32": 2.0**-12, "f16": 2.0**-8, "bf16": 2.0**-5}
HALF_SUM_TOLERANCE = 2.0**-5
_ROUNDING = ("OpF", "OpConvert", "OpExtInst", "OpDot", "OpMatrixTimes", "OpVectorTimes")


def default_tolerance(module: Module, entry: str) -> float:
    worst = TOLERANCES["f32"]
    for each in module.code(entry):
        if each.op == MULTIPLY or (each.op.startswith(_ROUNDING) and each.op != "OpFunctionCall"):
            type = module[each.type]
            name = scalar_name(
                module, type.args[0] if type.op in (MATRIX, "OpTypeVector") else each.type
            )
            is_half_sum = each.op == MULTIPLY and name == "f16"
            worst = max(worst, HALF_SUM_TOLERANCE if is_half_sum else TOLERANCES.get(name, 0))
    return worst


def bound_of(expected: Array, tolerance: float) -> Array:
    """A small sum of large terms has their rounding errors, so its neighbours' size counts too."""
    sizes = np.abs(np.nan_to_num(expected, posinf=0, neginf=0))
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0
    return np.asarray(tolerance * (sizes + 2 * typical))
