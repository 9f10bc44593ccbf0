"""A device's driver, shapes, features and paths as lines of text."""

from collections.abc import Iterator

from coopcheck.model import capabilities
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.reports.terminal import table

PATHS = {
    "software": (),
    "per-element": capabilities.PER_ELEMENT,
    "hardware: KHR GEMM": capabilities.KHR,
    "hardware: NV2 GEMM": capabilities.TENSOR_LOADS + capabilities.WORKGROUP_SCOPE,
    "hardware: tensor loads": capabilities.TENSOR_LOADS,
    "hardware: decode callbacks": capabilities.BLOCK_LOADS + capabilities.WORKGROUP_SCOPE,
    "hardware: vector decode": capabilities.VECTOR_DECODE + capabilities.WORKGROUP_SCOPE,
}


def title(info: DeviceInfo) -> str:
    if info.is_interpreted:
        return f"{info.name}, with no driver"
    return f"{info.name}, driver {info.driver} {info.driver_version}" if info.usable else info.name


def details(info: DeviceInfo) -> Iterator[str]:
    api = ".".join(map(str, info.api_version))
    if not info.usable:
        yield f"  Vulkan {api}: cannot run any path, which needs 1.3"
        return
    yield f"  {info.type}, Vulkan {api}, {info.driver_info}, subgroup size {info.subgroup_size}"

    yield "  Paths"
    reasons = {path: info.lacks(*features) for path, features in PATHS.items()}
    rows = [(path, f"no: {reason}" if reason else "yes") for path, reason in reasons.items()]
    yield from table(rows, indent=4, left=2)

    yield "  Shapes (M x N x K)" if info.shapes else "  Shapes: none"
    shapes = [shape.columns() for shape in info.shapes]
    yield from table(shapes, indent=4, left=3)

    yield "  Features"
    rows = [(name, "yes" if on else "no") for name, on in sorted(info.features.items())]
    yield from table([r for r in rows if r[1] == "yes" or _is_about_matrices(r[0])], 4, left=2)

    yield "  Limits"
    limits = {
        "maxComputeSharedMemorySize": info.max_shared_bytes,
        "maxComputeWorkGroupInvocations": info.max_invocations,
        "maxPushConstantsSize": info.max_push_bytes,
        "maxStorageBufferRange": info.max_buffer_bytes,
    }
    yield from table([(n, f"{v:,}") for n, v in sorted((limits | info.limits).items())], 4, left=1)


def _is_about_matrices(feature: str) -> bool:
    """Of the features that a device lacks, only these are worth a line."""
    return "cooperativematrix" in feature.lower()
