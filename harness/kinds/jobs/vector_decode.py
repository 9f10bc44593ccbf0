"""A further job for a device that can decode several values in one call of a callback."""

import dataclasses

from msgspec.structs import replace

from harness.base.errors import SourceError
from harness.base.verdict import PathName
from harness.model.capabilities import VECTOR_DECODE
from harness.model.jobs import Executor, Job, Plan

VECTOR_WIDTH = 4  # as in shaders/decode/by_tensor.glsl


def with_vector_decode(plan: Plan, device: Executor) -> Plan:
    """The driver may still call the scalar function, so a pass cannot show which of them ran."""
    scalar = [job for job in plan.jobs if isinstance(job, Job) and job.path == PathName.HARDWARE]
    if not scalar or device.info.lacks(*VECTOR_DECODE):
        return plan
    last = scalar[-1]
    shader = replace(last.shader, defines=(*last.shader.defines, ("DECODE_VECTOR", "1")))
    try:
        device.compile(shader)
    except SourceError:  # a glslang from before the extension
        return plan
    job = replace(last, shader=shader, variant=f"{last.variant} vector decode".strip())
    return dataclasses.replace(plan, jobs=[*plan.jobs, job])
