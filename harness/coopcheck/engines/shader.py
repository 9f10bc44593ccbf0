"""Gives the shader of a dispatch as a module, which is shared and so must not be changed."""

from functools import lru_cache
from math import prod

import numpy as np

from coopcheck.base.components import COMPONENTS
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.limits import exceeds
from coopcheck.spirv import reader
from coopcheck.spirv.interface import entry_point
from coopcheck.spirv.module import Module
from coopcheck.spirv.specialize import Value, constants_by_id, specialize
from coopcheck.spirv.types import scalar_name

Constants = tuple[tuple[int, bytes], ...]


def module_of(dispatch: Dispatch) -> tuple[Module, str]:
    """Returns the specialized module, and the id of its entry point."""
    module = _specialized(dispatch.spirv, dispatch.source, tuple(dispatch.specialization.items()))
    return module, entry_point(module, dispatch.entry)


def can_require_size(info: DeviceInfo, size: int, workgroup: tuple[int, ...]) -> bool:
    """Whether the device can run this workgroup in full subgroups of this size."""
    too_many = exceeds(info, "maxComputeWorkgroupSubgroups", prod(workgroup) // size, "")
    is_offered = info.can_require_subgroup_size and size in info.subgroup_sizes
    return is_offered and workgroup[0] % size == 0 and not any(too_many)


def constant_values(module: Module, given: dict[int, bytes]) -> dict[int, Value]:
    """The module must not be specialized yet."""
    values: dict[int, Value] = {}
    for number, each in constants_by_id(module).items():
        if number in given:
            dtype = COMPONENTS.get(scalar_name(module, each.type), COMPONENTS["u32"]).dtype
            values[number] = np.frombuffer(given[number].ljust(8, b"\0"), dtype, 1).item()
    return values


@lru_cache(maxsize=64)  # a captured program goes round and round through its pipelines
def _specialized(spirv: bytes, source: str, constants: Constants) -> Module:
    module = reader.load(spirv, source)
    specialize(module, constant_values(module, dict(constants)))
    return module
