"""Worker tasks that try out a compiler, a loader or a driver. Any of them may be old or broken."""

import ctypes
from collections.abc import Callable
from typing import Any

from coopcheck import _native
from coopcheck.base.errors import SourceError
from coopcheck.base.resources import SHADERS
from coopcheck.base.workers.phases import Phase
from coopcheck.engines.vulkan.features import describe
from coopcheck.spirv.shaderc import VULKAN_1_3, Shaderc


def compiler_version(announce: Callable[[Phase, str], None], library: str) -> str | None:
    """Returns None if the compiler lacks the extension that we need."""
    source = (SHADERS / "common" / "probe.comp").read_text(encoding="utf-8")
    try:
        shaderc = Shaderc(library)
        shaderc.compile("probe.comp", source, (), lambda *_: ("", ""))
    except (OSError, AttributeError, SourceError):
        return None
    return shaderc.version()


def spirv_tools_version(announce: Callable[[Phase, str], None], library: str) -> str | None:
    """Returns None if the library's grammar is too old."""
    from coopcheck.spirv.tools import first_usable  # the other probes start sooner without it

    tools = first_usable((library,))
    return tools.version() if tools else None


def loader_version(announce: Callable[[Phase, str], None], library: str) -> str | None:
    """Returns None if the loader is older than Vulkan 1.3."""
    announce(Phase.DEVICE_QUERY, library)
    version = ctypes.c_uint32()
    try:
        ctypes.CDLL(library).vkEnumerateInstanceVersion(ctypes.byref(version))
    except (OSError, AttributeError):
        return None
    return f"1.{version.value >> 12 & 0x3FF}" if version.value >= VULKAN_1_3 else None


def list_devices(
    announce: Callable[[Phase, str], None], request: tuple[str, bool]
) -> list[dict[str, Any]] | None:
    """Returns None if validation was asked for, and its layer is missing or too old."""
    announce(Phase.DEVICE_QUERY, "")
    try:
        return [describe(device) for device in _native.Instance(*request).physical_devices()]
    except _native.VulkanError as error:
        # The loader reports "no driver" and "no device" as errors too.
        return None if request[1] and "NotPresent" in str(error) else []
