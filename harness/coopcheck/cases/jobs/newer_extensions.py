"""Jobs for two extensions that only recent versions of glslang can compile."""

import dataclasses
from collections.abc import Callable

from msgspec.structs import replace

from coopcheck.base.errors import SourceError
from coopcheck.model.capabilities import VECTOR_DECODE, DeviceInfo
from coopcheck.model.jobs import Executor, Job, Plan, Shader
from coopcheck.model.verdict import PathName

VECTOR_WIDTH = 4  # as in shaders/decode/by_tensor.glsl

_OPERATIONS = [
    f"cooperativeMatrix{n}" for n in ("PerElementOperations", "Reductions", "Conversions")
]


def with_vector_decode(plan: Plan, device: Executor) -> Plan:
    """The driver may still call the scalar function, so a pass cannot show which of them ran."""
    scalar = [job for job in plan.jobs if isinstance(job, Job) and job.path == PathName.HARDWARE]
    if not scalar or device.info.lacks(*VECTOR_DECODE):
        return plan
    if not compiles(device, "GL_NV_cooperative_matrix_decode_vector"):
        return plan
    job = replace(_defining(scalar[-1], "DECODE_VECTOR"), variant="vector decode")
    return dataclasses.replace(plan, jobs=[*plan.jobs, job])


def through_maintenance1(
    plan_for: Callable[[DeviceInfo], Plan], device: Executor, path: PathName
) -> Plan:
    """Runs the jobs of that path with the cross-vendor operations, where NVIDIA's are lacking."""
    info = device.info
    successors = {name: True for name in _OPERATIONS if info.features.get(f"{name}EXT")}
    if not successors or any(map(info.features.get, _OPERATIONS)):
        return plan_for(info)
    if not compiles(device, "GL_EXT_cooperative_matrix_maintenance1"):
        return plan_for(info)
    plan = plan_for(replace(info, features=info.features | successors))
    jobs = [
        _defining(job, "MAINTENANCE1") if isinstance(job, Job) and job.path == path else job
        for job in plan.jobs
    ]
    return dataclasses.replace(plan, jobs=jobs)


def _defining(job: Job, macro: str) -> Job:
    return replace(job, shader=replace(job.shader, defines=(*job.shader.defines, (macro, "1"))))


def compiles(device: Executor, extension: str) -> bool:
    try:
        device.compile(Shader.of("common/knows.comp", {"EXTENSION": extension}))
    except SourceError:
        return False
    return True
