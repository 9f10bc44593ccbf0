"""One failing job with everything that a host program needs to run and judge it."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from coopcheck.base.errors import NothingTestedError
from coopcheck.checking.executions import CheckContext
from coopcheck.checking.preparation import dispatch_of
from coopcheck.engines.vulkan.session import Session
from coopcheck.model.buffers import Output
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Level
from coopcheck.model.jobs import Job, Plan, Shader
from coopcheck.model.result import Result
from coopcheck.model.verdict import PathName
from coopcheck.runner.pipeline import examine_plan

# These name files, and only the compiler's own include mechanism needs them.
_INCLUDE_LINES = re.compile(r"^[ \t]*#[ \t]*(line |extension GL_GOOGLE_).*", re.MULTILINE)


@dataclass(frozen=True)
class Bundle:
    result: Result
    job: str
    glsl: str  # empty for SPIR-V that the author brought
    dispatch: Dispatch
    component: str
    expected: bytes  # the whole output buffer, guard bands included
    tolerance: bytes  # a float32 for each of its elements; infinity where anything goes
    offset: int  # of the matrix in it
    pitch: int  # 0 if the elements have no rows


def bundle(result: Result, plan: Plan | None, session: Session) -> Bundle:
    """Runs nothing for a job that crashes."""
    if plan and result.disagreements and (plan.before or plan.then):
        plan = examine_plan(result, plan, CheckContext(session)).plan
    failing = [found.job for found in result.disagreements] or [str(result.stopped_in)]
    jobs = [job for job in (plan.jobs if plan else ()) if isinstance(job, Job)]
    # The last job of a plan is the one under test. But a job that only the interpreter could run
    # needs something that this device lacks, so any other is preferred.
    jobs.sort(key=lambda job: job.path != PathName.INTERPRETER)
    job = next((job for job in reversed(jobs) if job.label in failing), None)
    if any(each.level == Level.ERROR for each in result.findings):  # which need no device to show
        job = job or next((job for job in reversed(jobs) if job.has_users_code), None)
    if plan is None or job is None:
        raise NothingTestedError(
            f"{result.id} is {result.verdict} without a shader that fails on this device, "
            "so there is nothing to run"
        )
    glsl = as_one_file(job.shader, session) if job.shader.is_glsl else ""
    with tempfile.TemporaryDirectory() as folder:  # so that the SPIR-V comes from this very text
        (path := Path(folder, "shader.comp")).write_text(glsl, encoding="utf-8")
        flat = Shader(str(path), optimised=job.shader.optimised) if glsl else job.shader
        dispatch = dispatch_of(replace(job, shader=flat), plan.buffers(), session)
    output = plan.output
    return Bundle(
        result,
        job.label,
        glsl,
        dispatch,
        output.component.name,
        *expectation(output),
        output.placement.offset,
        getattr(output.placement, "pitch", 0),
    )


def as_one_file(shader: Shader, session: Session) -> str:
    text = _INCLUDE_LINES.sub("", session.compiler.preprocess(shader))
    return re.sub(r"\n\s*\n\s*\n", "\n\n", text).strip() + "\n"


def expectation(output: Output) -> tuple[bytes, bytes]:
    size, dtype = output.placement.size, output.component.dtype
    positions = output.placement.view(np.arange(size, dtype=np.int64).tobytes(), np.dtype(np.int64))
    expected = np.frombuffer(output.contents(), dtype).copy()
    tolerance = np.zeros(size, np.float32)
    known = np.ones(output.expected.shape[:2], bool) if output.ignored is None else ~output.ignored

    rounded = output.expected.astype(dtype)
    expected[positions[known]] = rounded[known]
    if output.tolerance is not None:
        widened = output.tolerance + np.abs(rounded.astype(np.float64) - output.expected)
        tolerance[positions[known]] = widened[known]
    tolerance[positions[~known]] = np.inf
    tolerance[output.placement.padding_mask()] = 0
    return expected.tobytes(), tolerance.tobytes()
