"""From a job to its dispatch, and to the reason why a device must not be given it."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.engines.shader import can_require_size, module_of
from coopcheck.lint.support import unsupported
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import Dispatch, Region
from coopcheck.model.jobs import Executor, Job, Plan
from coopcheck.model.limits import first_obstacle
from coopcheck.spirv.specialize import workgroup_size

UNUSED_BINDING = bytes(256)
CHUNK = 2**20


def dispatch_of(job: Job, buffers: tuple[bytes, ...], device: Executor) -> Dispatch:
    info = device.info
    if job.whole_dispatch:
        return replace(job.whole_dispatch, buffers=buffers, label=job.label)
    size = job.subgroup_size or info.subgroup_size * job.full_subgroups
    return Dispatch(
        spirv=device.compile(job.shader),
        buffers=bound(job, buffers),
        push=job.push,
        groups=job.groups,
        constants=job.constants,
        addresses=job.addresses,
        subgroup_size=size if info.can_require_subgroup_size or size != info.subgroup_size else 0,
        outputs=(job.bindings.index(len(buffers) - 1),) if job.bindings else (),
        constant_ids=job.constant_ids,
        robust=job.robust,
        source=job.shader.file,
        label=job.label,
    )


def pinned(call: Dispatch, job: Job, info: DeviceInfo) -> Dispatch:
    """A case's shader gets the subgroup size at which it is interpreted, where it can."""
    size = job.subgroup_size or info.subgroup_size
    can_require = can_require_size(info, size, workgroup_size(*module_of(call)))
    return replace(call, subgroup_size=size) if can_require else call


def bound(job: Job, buffers: Sequence[bytes]) -> tuple[bytes, ...]:
    """The plan's buffers in the job's order."""
    order = job.bindings or range(len(buffers))
    return tuple(buffers[i] if i >= 0 else UNUSED_BINDING for i in order)


def regions_of(plan: Plan, job: Job, buffers: Sequence[bytes]) -> tuple[Region, ...]:
    """Where the operands lie between their guard bands."""
    regions = []
    for binding, index in enumerate(job.bindings or range(len(buffers))):
        name = f"at binding {binding}"
        if index < 0:
            regions.append(Region(name=f"{name}, for which the case has none", end=0))
        elif index < len(plan.inputs):
            start, end = _common_span(buffers[index], plan.inputs[index].contents(0))
            regions.append(Region(name=name, start=start, end=end, is_input=True))
        else:
            is_padding = plan.output.placement.padding_mask()
            start, end = int(is_padding.argmin()), len(is_padding) - int(is_padding[::-1].argmin())
            unit = plan.output.component.dtype.itemsize
            regions.append(Region(name=name, start=start * unit, end=end * unit))
    return tuple(regions)


def _common_span(one: bytes, other: bytes) -> tuple[int, int]:
    """From the first to the last byte that is no padding, given two different paddings."""
    a, b = np.frombuffer(one, np.uint8), np.frombuffer(other, np.uint8)
    return _first_equal(a, b), len(a) - _first_equal(a[::-1], b[::-1])


def _first_equal(a: Array, b: Array) -> int:
    for start in range(0, len(a), CHUNK):
        if (is_equal := a[start : start + CHUNK] == b[start : start + CHUNK]).any():
            return start + int(is_equal.argmax())
    return 0


def obstacle_of(dispatch: Dispatch, info: DeviceInfo) -> str | None:
    """For a shader of which nothing is known beforehand."""
    # Reading the whole shader is slow, and its answer depends only on the pipeline.
    layout = tuple(replace(each, buffer=0, offset=0, size=None) for each in dispatch.descriptors)
    pipeline = replace(
        dispatch,
        buffers=(),
        push=(),
        groups=(1, 1, 1),
        bindings=layout,
        pointers=(),
        regions=(),
        addresses=(),
        outputs=(),
        base_group=(0, 0, 0),
        label="",
    )
    return _unsupported_in(pipeline, msgspec.json.encode(info)) or first_obstacle(dispatch, info)


@lru_cache(maxsize=64)
def _unsupported_in(pipeline: Dispatch, encoded_info: bytes) -> str | None:
    """The device is encoded, since a DeviceInfo cannot be hashed."""
    module, entry = module_of(pipeline)
    info = msgspec.json.decode(encoded_info, type=DeviceInfo)
    found = unsupported(module, entry, pipeline.spirv, info, pipeline)
    return found[0].text if found else None
