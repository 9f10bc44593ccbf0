"""From a stand-in's data file to a DeviceInfo. What a file leaves out is the least that Vulkan
1.3 allows, so that a shader which fits the stand-in fits the real device too."""

import tomllib
from fnmatch import filter as matching
from itertools import product
from pathlib import Path

import msgspec

from coopcheck._registry import EXTENSIONS, REQUIREMENTS
from coopcheck.model.capabilities import INTERPRETER, DeviceInfo, Shape
from coopcheck.model.needs import EXTENSIONS_OF

FOLDER = Path(__file__).parent

_DEMANDED = (
    *("robustBufferAccess", "robustImageAccess", "bufferDeviceAddress", "maintenance4"),
    *("subgroupSizeControl", "computeFullSubgroups", "subgroupBroadcastDynamicId"),
    *("shaderSubgroupExtendedTypes", "shaderIntegerDotProduct", "uniformBufferStandardLayout"),
    *("vulkanMemoryModel", "vulkanMemoryModelDeviceScope", "shaderZeroInitializeWorkgroupMemory"),
)
_LEAST = {
    "maxBoundDescriptorSets": 4,
    "maxPerStageDescriptorSamplers": 16,
    "maxPerStageDescriptorUniformBuffers": 12,
    "maxPerStageDescriptorStorageBuffers": 4,
    "maxPerStageDescriptorSampledImages": 16,
    "maxPerStageDescriptorStorageImages": 4,
    "maxPerStageResources": 128,
    "maxUniformBufferRange": 2**14,
    "maxTexelBufferElements": 2**16,
    "maxBufferSize": 2**30,
    "minStorageBufferOffsetAlignment": 256,
    "minUniformBufferOffsetAlignment": 256,
    "minTexelBufferOffsetAlignment": 256,
    "maxComputeWorkGroupSizeX": 128,
    "maxComputeWorkGroupSizeY": 128,
    "maxComputeWorkGroupSizeZ": 64,
}
_ASKED = sorted({name for ways in REQUIREMENTS.values() for name in ways})
_PROPERTIES = [name for name in _ASKED if name.startswith(("shader", "VK_SUBGROUP_FEATURE_"))]


class _Multiplies(msgspec.Struct, forbid_unknown_fields=True):
    """Every combination of these."""

    sizes: list[tuple[int, int, int]]
    types: list[tuple[str, str, str]]  # of A, B and the accumulator
    saturating: tuple[bool, ...] = (False,)
    flexible: bool = False
    invocations: tuple[int, ...] = (0,)  # 0 for subgroup scope


class _Sheet(msgspec.Struct, forbid_unknown_fields=True):
    device: dict[str, object]  # fields of DeviceInfo
    offers: list[str]  # features, extensions and properties, with * for any text
    limits: dict[str, int]
    multiplies: list[_Multiplies] = []


def read_sheet(name: str) -> DeviceInfo:
    sheet = msgspec.convert(tomllib.loads((FOLDER / f"{name}.toml").read_text("utf-8")), _Sheet)
    properties = [each for each in _PROPERTIES if each not in EXTENSIONS_OF]
    offered = {*_DEMANDED, "VK_SUBGROUP_FEATURE_BASIC_BIT"}
    for pattern in sheet.offers:
        found = matching([*EXTENSIONS_OF, *EXTENSIONS, *properties], pattern)
        assert found, f"{name}.toml: nothing is called {pattern}"
        offered.update(found)
    offered.update([each for feature in offered for each in EXTENSIONS_OF.get(feature, ())[:1]])
    fields = {
        "type": "Cpu",
        "api_version": (1, 3, 0),
        "driver": INTERPRETER,
        "features": {feature: feature in offered for feature in EXTENSIONS_OF},
        "extensions": sorted(offered.intersection(EXTENSIONS)),
        "properties": sorted(offered.intersection(properties)),
        "limits": _LEAST | sheet.limits,
    }
    shapes = tuple(
        Shape(*size, a, b, c, c, saturates, "workgroup" if n else "subgroup", each.flexible, n)
        for each in sheet.multiplies
        for n, (a, b, c), size, saturates in product(
            each.invocations, each.types, each.sizes, each.saturating
        )
    )
    return msgspec.structs.replace(
        msgspec.convert(fields | sheet.device, DeviceInfo), shapes=shapes
    )
