"""The worker's part of `coopcheck why`: interprets a case again, and follows one element back."""

import re
from dataclasses import dataclass

import numpy as np

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.checking.bounds import positions_of, yardstick
from coopcheck.checking.executions import Execution
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.explain.derivation import derivation, element_named
from coopcheck.explain.lineage import Lineage
from coopcheck.model.buffers import Output
from coopcheck.model.case import Case
from coopcheck.model.jobs import Plan
from coopcheck.model.result import Result
from coopcheck.runner.pipeline import examine

_AT = re.compile(r"(?:(.+):)?\s*\[?([0-9]{1,12}(?:\s*,\s*[0-9]{1,12})*)\]?\s*")


@dataclass(frozen=True)
class Why:
    setup: Setup  # of the interpreter, standing in for the run's device
    seed: int
    earlier: Result
    at: str | None

    def __call__(self, announce: Announce, case: Case) -> list[str]:
        found = examine(case, self.seed, open_session(self.setup, announce))
        executions = [execution for execution in found.executions if execution.is_interpreted]
        if not (found.plan and executions):
            reasons = "; ".join(each.reason for each in found.result.missing)
            raise NothingTestedError(
                f"{case.id} cannot be interpreted: {reasons or 'it has no shader to run'}"
            )
        failing = {each.job for each in self.earlier.disagreements}
        execution = max(
            executions[::-1], key=lambda t: (t.job.has_users_code, t.dispatch.label in failing)
        )
        output, position = self._place(found.plan, execution)
        index, offset = execution.index_of(output), position * output.component.dtype.itemsize
        name = element_named(found.plan, output, position)
        lines = []
        if (
            found.result.inputs_hash != self.earlier.inputs_hash
            or found.result.spirv_hashes[execution.label] not in self.earlier.spirv_hashes.values()
        ):
            lines += [
                "The shader or its data differ from those of that run."
            ] * execution.job.has_users_code
        if not (lineage := Lineage.of(execution, index, offset)):
            return [*lines, f"The interpreter saw nothing store to {name}, or could not follow it."]
        return [
            *lines,
            *derivation(found.plan, execution, lineage, name),
            *self._values(output, position),
        ]

    def _place(self, plan: Plan, execution: Execution) -> tuple[Output, int]:
        """The output, and a position in its buffer."""
        name, indices = self._asked() if self.at else self._first_wrong()
        outputs = {each.name: each for each in plan.outputs}
        if name and name not in outputs:
            raise BadInputError(
                f"--at {self.at}: the outputs are {', '.join(outputs) or 'unnamed'}"
            )
        output = outputs[name] if name else plan.output
        if not output.is_typed:
            output = yardstick(output, execution.outcome, execution.index_of(output), 0)
        positions = positions_of(output)
        if len(indices) == 1:  # as in the report's column `index`
            position = indices[0] + (0 if output.name else output.placement.offset)
            if position < output.placement.size:
                return output, position
        shapes = [
            t.shape for t in (plan.meaning.tensors if plan.meaning else ()) if t.name == output.name
        ]
        for shape in (*shapes, positions.shape[:2]):
            if len(shape) == len(indices) and all(np.less(indices, shape)):
                return output, int(positions.reshape(*shape, -1)[tuple(indices)][0])
        raise BadInputError(
            f"--at {self.at}: outside the output, of shape {(*shapes, positions.shape)[0]}"
        )

    def _asked(self) -> tuple[str, list[int]]:
        if not (found := _AT.fullmatch(str(self.at))):
            raise BadInputError(f"--at {self.at}: expected an index such as 17, 2,5 or y:17")
        return found[1], [int(each) for each in found[2].split(",")]

    def _first_wrong(self) -> tuple[str, list[int]]:
        for disagreement in self.earlier.disagreements:
            for seen in disagreement.first:
                if (
                    seen.row is not None
                    and seen.column is not None
                    and seen.symptom != "wrote outside"
                ):
                    return disagreement.output, [seen.row, seen.column]
        if self.earlier.verdict in ("pass", "software-only"):
            raise BadInputError(f"{self.earlier.id} has no wrong element; name one with --at")
        return "", [0]

    def _values(self, output: Output, position: int) -> list[str]:
        """What the run itself saw there, if it kept that."""
        positions = positions_of(output)
        for disagreement in (d for d in self.earlier.disagreements if d.output == output.name):
            for seen in disagreement.first:
                if seen.symptom != "wrote outside" and np.isin(
                    position, positions[seen.row, seen.column]
                ):
                    return [
                        "",
                        "In the run: " + ", ".join(f"{job} {v}" for job, v in seen.values.items()),
                    ]
        return []
