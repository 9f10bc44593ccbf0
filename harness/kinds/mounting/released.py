"""The functions that release 0.2.0 had for whole shaders alone, on top of the common check."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from harness.base.components import Array
from harness.base.verdict import PathName, Verdict
from harness.check import evidence, flow, heat_map
from harness.check.blame import Diagnosis, blame_errors
from harness.check.flow import skipped as skipped
from harness.check.preparation import obstacle_of
from harness.check.result import Result
from harness.engines.engine import Executor
from harness.engines.twin.engine import TwinEngine
from harness.kinds.mounting.data import Contents
from harness.kinds.mounting.rig import Rig
from harness.kinds.mounting.tolerance import default_tolerance as default_tolerance
from harness.lint.finding import Finding
from harness.model.buffers import POISON
from harness.model.case import Case
from harness.model.jobs import Job, Plan, Shader
from harness.numerics.compare import Comparison, compare, symptoms

_JOB = partial(Job, shader=Shader(""), push=(), groups=(1, 1, 1), tile=(16, 16))
TWIN, ORIGINAL = _JOB(path=PathName.SOFTWARE, variant="twin"), _JOB(path=PathName.HARDWARE)


class ViolationError(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Runs:
    def __init__(self, rig: Rig, device: Executor, subgroup: int) -> None:
        self.rig, self.device, self.subgroup = rig, device, subgroup
        self.module, self.entry = rig.program.module, rig.program.entry
        can_require = device.info.can_require_subgroup_size
        self._required = subgroup * (can_require and subgroup in device.info.subgroup_sizes)
        self.dispatch = rig.dispatch(self._required)

    @property
    def obstacle(self) -> str | None:
        return obstacle_of(self.dispatch, self.device.info)

    def spirv(self, job: Job) -> bytes:
        twin = TwinEngine(self.device, self.subgroup).twin
        return twin(self.dispatch).spirv if job == TWIN else self.dispatch.spirv

    def run(
        self, job: Job, padding: int = POISON, otherwise: bool = False, watches_shared: bool = False
    ) -> list[bytes]:
        dispatch = replace(self.rig.dispatch(self._required, padding), label=job.label)
        if job == ORIGINAL:
            return self.rig.split(dispatch, self.device.run(dispatch, job.label))[0]
        engine = TwinEngine(self.device, self.subgroup, otherwise, watches_shared)
        outcome, violation = engine.run_with_violation(dispatch)
        if violation:
            raise ViolationError(violation)
        return self.rig.split(dispatch, outcome.joined())[0]


class Yardstick:
    def __init__(self, contents: Contents, twin: bytes, tolerance: float, by_twin: bool = False):
        assert contents.component
        self.name, self.has_reference = contents.name, contents.expected is not None and not by_twin
        if not self.has_reference:
            values = contents.placement.view(twin, contents.component.dtype).astype(np.float64)
            contents = dataclasses.replace(contents, expected=values)
        source = "numpy" if self.has_reference else "twin"
        self.output = dataclasses.replace(contents.output(tolerance), source=source)
        self._plan = Plan((), self.output, (), lambda row, column: {})

    def compare(self, buffer: bytes) -> Comparison:
        return compare(self.output, buffer)

    def is_alike(self, buffer: bytes, twin: bytes) -> bool:
        found = self.compare(buffer)
        return not found.wrong.any() and np.array_equal(found.outside, self.compare(twin).outside)

    def disagreement(
        self, job: Job, compared: Mapping[str, Comparison], rerun: Callable[[], bytes]
    ) -> evidence.Disagreement:
        masks = symptoms(self.output, compared[job.label], rerun)
        return evidence.describe(self._plan, job, masks, compared)

    def heat_map(
        self, wrong: Array, job: Job, compared: Mapping[str, Comparison]
    ) -> heat_map.HeatMap:
        return heat_map.heat_map(self._plan, wrong, job.tile, compared)


def yardsticks(rig: Rig, twin: list[bytes], by_twin: bool = False) -> list[Yardstick]:
    tolerance = default_tolerance(rig.program.module, rig.program.entry)
    return [Yardstick(*pair, tolerance, by_twin) for pair in zip(rig.outputs, twin, strict=True)]


def check_shader(case: Case, seed: int, device: Executor, announce: object) -> Result:
    return flow.check(case, seed, device)


def trial(blank: Result, runs: Runs) -> Result:
    return flow.check_plan(blank, runs.rig.plan(runs.subgroup), runs.device)


def objected(blank: Result, finding: Finding) -> Result:
    verdict, diagnosis = blame_errors([finding.reported()])
    return replace(blank, verdict=verdict, diagnosis=diagnosis)


def blame(
    runs: Runs, ran: Mapping[Job, list[bytes]], failed: Sequence[Job], unsteady: Sequence[Job]
) -> tuple[Verdict, Diagnosis]:
    """Runs the shader again, since the blame needs the interpreter too."""
    result = trial(Result(id="", verdict=Verdict.SKIP, expect=None, case={}), runs)
    return Verdict.FLAKY if unsteady else result.verdict, result.diagnosis or Diagnosis("")
