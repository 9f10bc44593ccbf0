"""Everything that the device is given for one run of one shader."""

import struct

from msgspec import Struct

from harness.model.capabilities import DeviceInfo

_OP_CAPABILITY = 17
_FEATURE_OF_CAPABILITY = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    22: "shaderInt16",
    39: "shaderInt8",
    4212: "shaderFloat8",
    4213: "shaderFloat8CooperativeMatrix",
    4433: "storageBuffer16BitAccess",
    4434: "uniformAndStorageBuffer16BitAccess",
    4448: "storageBuffer8BitAccess",
    4449: "uniformAndStorageBuffer8BitAccess",
    5116: "shaderBFloat16Type",
    5118: "shaderBFloat16CooperativeMatrix",
    5345: "vulkanMemoryModel",
    5346: "vulkanMemoryModelDeviceScope",
    5347: "bufferDeviceAddress",
    5430: "cooperativeMatrixReductions",
    5431: "cooperativeMatrixConversions",
    5432: "cooperativeMatrixPerElementOperations",
    5433: "cooperativeMatrixTensorAddressing",
    5434: "cooperativeMatrixBlockLoads",
    5439: "cooperativeMatrixTensorAddressing",
    5447: "cooperativeMatrixDecodeVector",
    6022: "cooperativeMatrix",
}


class Dispatch(Struct, frozen=True, kw_only=True):
    spirv: bytes
    buffers: tuple[bytes, ...]  # bindings 0, 1, ...
    push: tuple[int, ...]
    groups: tuple[int, int, int]
    constants: tuple[int, ...] = ()
    addresses: tuple[int, ...] = ()  # bindings whose device addresses follow the push constants
    subgroup_size: int = 0  # 0 leaves it to the driver
    outputs: tuple[int, ...] = ()  # the bindings that come back, joined; by default the last
    constant_ids: tuple[int, ...] = ()  # by default 0, 1, ...
    robust: bool = False  # on a device with robust buffer access

    @property
    def push_words(self) -> int:
        return len(self.push) + 2 * len(self.addresses)

    def obstacle(self, device: DeviceInfo) -> str | None:
        """Why giving this to the device would be invalid use."""
        largest = max(map(len, self.buffers))
        if largest > device.max_buffer_bytes:
            return f"a buffer of {largest:,} bytes exceeds the device's maxStorageBufferRange"
        if any(count > most for count, most in zip(self.groups, device.max_groups, strict=True)):
            return f"{self.groups} workgroups exceed the device's maxComputeWorkGroupCount"
        if 0 < device.max_push_bytes < 4 * self.push_words:
            return f"{4 * self.push_words} bytes exceed the device's maxPushConstantsSize"
        if self.subgroup_size and self.subgroup_size not in device.offered_subgroups:
            return f"the device offers no subgroup size of {self.subgroup_size}"
        robustness = ["robustBufferAccess"] * self.robust
        return device.lacks(*required_features(self.spirv), *robustness)


def required_features(spirv: bytes) -> list[str]:
    """Capabilities come first in a module, two words each, after five words of header."""
    features = set()
    for offset in range(20, len(spirv) - 7, 8):
        opcode, _, capability = struct.unpack_from("<HHI", spirv, offset)
        if opcode != _OP_CAPABILITY:
            break
        if capability in _FEATURE_OF_CAPABILITY:
            features.add(_FEATURE_OF_CAPABILITY[capability])
    return sorted(features)
