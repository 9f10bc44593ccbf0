"""Takes a whole shader through the sanitizer, then the original, to a verdict."""

from functools import cache, partial

from msgspec.structs import replace

from harness.base.errors import BadInputError
from harness.base.resources import CASES
from harness.base.toolchain import locations
from harness.base.verdict import CLEAN, Verdict
from harness.check.flow import refused_by_validation
from harness.check.result import Result
from harness.engines.twin.subgroups import can_tell_size
from harness.engines.twin.workshop import RefusalError
from harness.engines.vulkan.session import Announce, Executor, ValidationError
from harness.kinds.mounting.rig import Rig, load_program, mount
from harness.kinds.shader import WholeShader
from harness.lint.structure import structural_findings
from harness.model.case import Case
from harness.model.kind import ParameterError
from harness.spirv.tools import SpirvTools, first_usable
from harness.suite.casefile.loader import load_cases
from harness.whole.outputs import yardsticks
from harness.whole.runs import TWIN, Runs, ViolationError
from harness.whole.trial import objected, skipped, trial

USUAL_SUBGROUP = 32  # of the only devices with tensor addressing
CONTROL = CASES / "ops" / "whole-shader" / "attention.toml"
UNRELIABLE = "this device computes wrong values for a twin that is known to be right; try another"

_verified: dict[tuple[str, str], bool] = {}


def check_shader(case: Case, seed: int, device: Executor, announce: Announce) -> Result:
    parameters, blank = case.parameters, Result.of(case)
    assert isinstance(parameters, WholeShader)
    if not (tools := first_usable(locations.spirv_libraries())):
        return skipped(
            blank, "the shared library of SPIRV-Tools was not found; `coopcheck lint` installs it"
        )
    try:
        program = load_program(parameters, tools, device, announce)
        rig = mount(parameters, case.rng(seed), program)
        for finding in structural_findings(program.module, program.entry):
            return objected(blank, finding)
        result = _at_likely_size(blank, rig, device, parameters.subgroup_size)
        if result.disagreements and not _runs_twins_rightly(tools, device, announce):
            return skipped(blank, f"{UNRELIABLE}\n{result.diagnosis and result.diagnosis.summary}")
    except ParameterError as error:
        raise BadInputError(f"{case.source or case.id}: {error.key}: {error.cause}") from error
    except RefusalError as error:
        return skipped(blank, str(error))
    except ValidationError as error:
        return refused_by_validation(blank, error)
    if result.verdict in (Verdict.DRIVER_FAULT, Verdict.FLAKY) and case.is_known_fault_of(
        device.info
    ):
        return replace(result, expect=case.expect or result.verdict)
    return result


def _runs_twins_rightly(tools: SpirvTools, device: Executor, announce: Announce) -> bool:
    """A twin is a large shader too. Before it blames anyone, one that is known to be right runs."""
    if (key := (device.info.name, device.info.driver_version)) not in _verified:
        [case] = load_cases([CONTROL])
        assert isinstance(case.parameters, WholeShader)
        program = load_program(case.parameters, tools, device, announce)
        runs = Runs(mount(case.parameters, case.rng(0), program), device, device.info.subgroup_size)
        try:
            twin = runs.run(TWIN)
            _verified[key] = yardsticks(runs.rig, twin)[0].compare(twin[0]).agrees
        except ViolationError:
            _verified[key] = False
    return _verified[key]


def _at_likely_size(blank: Result, rig: Rig, device: Executor, stated: int | None) -> Result:
    """A shader that counts on subgroups of 32 is not at fault where they are smaller."""
    own, program = device.info.subgroup_size, rig.program
    runs = Runs(rig, device, stated or own)
    native = cache(partial(trial, blank, runs))
    if stated or own >= USUAL_SUBGROUP or not can_tell_size(program.module, program.entry, own):
        return native()
    if not runs.obstacle and native().verdict in (Verdict.PASS, Verdict.DRIVER_FAULT):
        return native()
    usual = trial(blank, Runs(rig, device, USUAL_SUBGROUP))
    if usual.verdict != Verdict.SKIP:
        return usual
    if native().verdict in CLEAN or not (diagnosis := native().diagnosis):
        return native()
    return skipped(
        blank,
        f"{usual.missing[0].reason}\nWith subgroups of {own} it is {native().verdict}, which "
        f"counts only if the case states subgroup_size = {own}:\n{diagnosis.summary}",
    )
