"""The worker's part of `coopcheck why`.

Nothing of a run is kept but its results, so the case is interpreted again. Then one element is
followed back to its inputs, or the path of one invocation is shown.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.capture.kind import Captured
from coopcheck.checking.bounds import as_interpreted, positions_of
from coopcheck.checking.executions import Execution
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.shader import module_of
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.explain.derivation import derivation, element_named
from coopcheck.explain.lineage import Lineage
from coopcheck.model.buffers import Output
from coopcheck.model.case import Case
from coopcheck.model.jobs import Plan
from coopcheck.model.result import Result
from coopcheck.runner.pipeline import examine
from coopcheck.spirv.specialize import workgroup_size
from coopcheck.why.path_view import way_to_store, whole_path
from coopcheck.why.upstream import upstream

STORING_INVOCATION = -1  # in place of a local index: the invocation that stored the element

_AT = re.compile(r"(?:(.+):)?\s*\[?([0-9]{1,12}(?:\s*,\s*[0-9]{1,12})*)\]?\s*")


@dataclass(frozen=True)
class Why:
    setup: Setup  # of the interpreter, standing in for the run's device
    seed: int
    earlier: Result | None  # None for a capture that is given as its folder
    at: str | None
    invocation: int | None = None  # whose path is asked for
    workgroup: tuple[int, ...] = ()

    def __call__(self, announce: Announce, case: Case) -> list[str]:
        session = open_session(self.setup, announce)
        found = examine(case, self.seed, session)
        earlier = self.earlier or found.result
        executions = [execution for execution in found.executions if execution.is_interpreted]
        if not (found.plan and executions):
            reasons = "; ".join(each.reason for each in found.result.missing)
            raise NothingTestedError(
                f"{case.id} cannot be interpreted: {reasons or 'it has no shader to run'}"
            )
        failing = {each.job for each in earlier.disagreements}
        execution = max(
            executions[::-1], key=lambda t: (t.job.has_users_code, t.dispatch.label in failing)
        )
        is_changed = (
            found.result.inputs_hash != earlier.inputs_hash
            or found.result.spirv_hashes[execution.label] not in earlier.spirv_hashes.values()
        )
        lines = []
        if is_changed and execution.job.has_users_code:
            lines.append("The shader or its data differ from those of that run.")
        if self.invocation not in (None, STORING_INVOCATION):
            return [*lines, *self._path(found.plan, execution, *self._asked_invocation(execution))]

        output, position = self._place(found.plan, execution, earlier)
        index, offset = execution.index_of(output), position * output.component.dtype.itemsize
        name = element_named(found.plan, output, position)
        if not (lineage := Lineage.of(execution, index, offset)):
            return [*lines, f"The interpreter saw nothing store to {name}, or could not follow it."]
        if self.invocation == STORING_INVOCATION:
            invocation = max(0, int(lineage.trace.invocation[lineage.store]))
            return [*lines, *self._path(found.plan, execution, lineage.group, invocation)]
        lines += derivation(found.plan, execution, lineage, name)
        lines += way_to_store(found.plan, execution, lineage)
        lines += self._values(output, position, earlier)
        if isinstance(case.parameters, Captured):
            lines += upstream(case.parameters, session, self.seed, execution, lineage)
        return lines

    def _path(self, plan: Plan, execution: Execution, group: int, invocation: int) -> Iterator[str]:
        try:
            yield from whole_path(plan, execution, group, invocation)
        except RefusalError as error:
            raise NothingTestedError(f"the path cannot be recorded: {error}") from error

    def _asked_invocation(self, execution: Execution) -> tuple[int, int]:
        """The number of its workgroup, counted along x first, and its local index."""
        assert self.invocation is not None
        grid, lanes = (
            execution.dispatch.groups,
            prod(workgroup_size(*module_of(execution.dispatch))),
        )
        if self.invocation >= lanes:
            raise BadInputError(
                f"--invocation {self.invocation}: a workgroup has the invocations 0 to {lanes - 1}"
            )
        group = (*self.workgroup, 0, 0, 0)[:3]
        if len(self.workgroup) > 3 or not all(np.less(group, grid)):
            asked = ",".join(map(str, self.workgroup or group))
            raise BadInputError(f"--workgroup {asked}: outside the grid, whose size is {grid}")
        return group[0] + grid[0] * (group[1] + grid[1] * group[2]), self.invocation

    def _place(self, plan: Plan, execution: Execution, earlier: Result) -> tuple[Output, int]:
        """The output, and a position in its buffer."""
        name, indices = self._asked() if self.at else self._first_wrong(earlier)
        outputs = {each.name: each for each in plan.outputs}
        if name and name not in outputs:
            raise BadInputError(
                f"--at {self.at}: the outputs are {', '.join(outputs) or 'unnamed'}"
            )
        output = outputs[name] if name else plan.output
        if not output.is_typed:
            output = as_interpreted(output, execution.outcome, execution.index_of(output))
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

    def _first_wrong(self, earlier: Result) -> tuple[str, list[int]]:
        for disagreement in earlier.disagreements:
            for seen in disagreement.first:
                if (
                    seen.row is not None
                    and seen.column is not None
                    and seen.symptom != "wrote outside"
                ):
                    return disagreement.output, [seen.row, seen.column]
        if earlier.verdict in ("pass", "software-only"):
            raise BadInputError(f"{earlier.id} has no wrong element; name one with --at")
        return "", [0]

    def _values(self, output: Output, position: int, earlier: Result) -> list[str]:
        """What the run itself saw there, if it kept that."""
        positions = positions_of(output)
        for disagreement in (d for d in earlier.disagreements if d.output == output.name):
            for seen in disagreement.first:
                if seen.symptom != "wrote outside" and np.isin(
                    position, positions[seen.row, seen.column]
                ):
                    return [
                        "",
                        "In the run: " + ", ".join(f"{job} {v}" for job, v in seen.values.items()),
                    ]
        return []
