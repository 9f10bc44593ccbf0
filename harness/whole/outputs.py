"""Compares a whole shader's output buffers: with numpy, or else with the twin."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from harness.base.components import Array
from harness.check.evidence import Disagreement, describe
from harness.check.heat_map import HeatMap, heat_map
from harness.kinds.mounting.data import Contents
from harness.kinds.mounting.rig import Rig
from harness.model.buffers import Output
from harness.model.jobs import Job, Plan
from harness.numerics.compare import Comparison, compare, symptoms
from harness.spirv.matrices import MATRIX, MULTIPLY
from harness.spirv.module import Module
from harness.spirv.types import scalar_name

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


class Yardstick:
    """What one buffer should hold."""

    def __init__(self, contents: Contents, twin: bytes, tolerance: float, by_twin: bool = False):
        component = contents.component
        assert component
        self.name, self.has_reference = contents.name, contents.expected is not None and not by_twin
        expected = contents.expected
        if expected is None or by_twin:
            with np.errstate(invalid="ignore"):
                expected = contents.placement.view(twin, component.dtype).astype(np.float64)
        if contents.tolerance is not None:
            tolerance = contents.tolerance
        elif not component.is_float:
            tolerance = 0
        bound = _bound(expected, tolerance) if tolerance else None
        self.output = Output(component, contents.placement, expected, bound)

    def compare(self, buffer: bytes) -> Comparison:
        found, expected = compare(self.output, buffer), self.output.expected
        with np.errstate(invalid="ignore"):
            actual = self.output.read(buffer).astype(np.float64)
        is_alike = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        return dataclasses.replace(found, wrong=found.wrong & ~is_alike)

    def is_alike(self, buffer: bytes, twin: bytes) -> bool:
        """For a yardstick made from the twin: also in what it wrote outside the matrix."""
        found = self.compare(buffer)
        return not found.wrong.any() and np.array_equal(found.outside, self.compare(twin).outside)

    def disagreement(
        self, job: Job, compared: Mapping[str, Comparison], rerun: Callable[[], bytes]
    ) -> Disagreement:
        masks = symptoms(self.output, compared[job.label], rerun)
        return describe(self._plan(), job, masks, compared)

    def heat_map(self, wrong: Array, job: Job, compared: Mapping[str, Comparison]) -> HeatMap:
        return heat_map(self._plan(), wrong, job.tile, compared)

    def _plan(self) -> Plan:
        output, placement = self.output, self.output.placement
        if not self.has_reference:  # so that no column claims to be numpy's
            output = dataclasses.replace(output, ignored=np.ones(output.expected.shape, bool))
        pitch = getattr(placement, "pitch", 0)

        def origin(row: int, column: int) -> dict[str, int | list[int] | str]:
            return {"buffer": self.name, "index": placement.offset + row * pitch + column}

        return Plan((), output, (), origin)


def yardsticks(rig: Rig, twin: list[bytes], by_twin: bool = False) -> list[Yardstick]:
    tolerance = default_tolerance(rig.program.module, rig.program.entry)
    return [Yardstick(*pair, tolerance, by_twin) for pair in zip(rig.outputs, twin, strict=True)]


def _bound(expected: Array, tolerance: float) -> Array:
    """A small sum of large terms has their rounding errors, so its neighbours' size counts too."""
    sizes = np.abs(np.nan_to_num(expected, posinf=0, neginf=0))
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0  # huge masks leave a median alone
    return np.asarray(tolerance * (sizes + 2 * typical))
