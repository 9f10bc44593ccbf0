"""A result together with the arrays that the shader wrote."""

from typing import Any

import numpy as np
from msgspec.structs import asdict

from coopcheck.base.components import Array
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.reports.case_view import report
from coopcheck.runner.pipeline import CheckedPlan

Key = str | int | tuple[int, int]  # a name, a binding, or a set and a binding


class Checked(Result, frozen=True, kw_only=True):
    """True if the shader was checked and ended as expected. As text, it is the report."""

    # Under the keys that they were asked for by. Empty if the shader did not run, and only
    # partly written if nothing but a sample of its workgroups did.
    outputs: dict[Key, Array]

    @classmethod
    def around(cls, result: Result, outputs: dict[Any, Array]) -> "Checked":
        fields: dict[str, Any] = asdict(result) | {"outputs": outputs}
        return cls(**fields)

    def __bool__(self) -> bool:
        return self.as_expected and self.verdict != Verdict.SKIP and not self.is_incomplete

    def __repr__(self) -> str:
        return report(self)


def outputs_of(found: CheckedPlan) -> dict[str, Array]:
    """Returns the outputs in the shapes that the case gives them, without their padding."""
    if not (found.plan and found.plan.meaning):
        return {}
    shapes = {tensor.name: tensor.shape for tensor in found.plan.meaning.tensors}
    buffers = found.outputs()
    return {
        each.name: np.array(each.read(buffers[each.name])).reshape(shapes[each.name])
        for each in found.plan.outputs
        if each.name in buffers
    }
