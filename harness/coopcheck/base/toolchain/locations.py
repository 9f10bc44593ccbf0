"""Where the parts of a toolchain may lie: in a Vulkan SDK, a conda environment, or the system."""

import os
import shutil
import sys
from pathlib import Path

from coopcheck.base.toolchain import cache

if sys.platform == "win32":
    _COMPILERS, _LOADERS = ("shaderc_shared.dll", "shaderc.dll"), ("vulkan-1.dll",)
    _SPIRV_TOOLS = ("SPIRV-Tools-shared.dll",)
else:
    _COMPILERS, _LOADERS = ("libshaderc_shared.so", "libshaderc.so.1"), ("libvulkan.so.1",)
    _SPIRV_TOOLS = ("libSPIRV-Tools-shared.so",)

_LIBRARY_FOLDERS = ("lib", "lib/VulkanLoader/lib", "Bin", "Library/bin")


def prefixes() -> list[Path]:
    """Lists the folders to search, the best first. The system's own search comes after them."""
    own = cache.prefix() if cache.is_installed() else None
    named = (os.getenv("VULKAN_SDK"), sys.prefix, os.getenv("CONDA_PREFIX"), own)
    return list(dict.fromkeys(Path(prefix).resolve() for prefix in named if prefix))


def compilers() -> list[str]:
    return [*_find(_LIBRARY_FOLDERS, _COMPILERS), *_COMPILERS]


def loaders() -> list[str]:
    return [*_find(_LIBRARY_FOLDERS, _LOADERS), *_LOADERS]


def spirv_libraries() -> tuple[str, ...]:
    return *_find(_LIBRARY_FOLDERS, _SPIRV_TOOLS), *_SPIRV_TOOLS


def slang_libraries(package_folders: list[Path]) -> list[str]:
    """Lists the libraries of the Python package first, and then those of an SDK."""
    names = ("slang-compiler.dll", "libslang-compiler.so*")
    in_package = _find((".",), names, package_folders) if package_folders else []
    return [*in_package, *_find(_LIBRARY_FOLDERS, names)]


def lavapipe_manifests(where: list[Path]) -> list[str]:
    return _find(("share/vulkan/icd.d", "Library/bin"), ("lvp_icd*.json",), where)


def spirv_program(name: str) -> str | None:
    found = _find(("bin", "Bin", "Library/bin"), (name, f"{name}.exe"))
    return found[0] if found else shutil.which(name)


def spirv_validator() -> str | None:
    return spirv_program("spirv-val")


def validation_folders() -> list[str]:
    folders = ("share/vulkan/explicit_layer.d", "Bin", "Library/bin")
    manifests = _find(folders, ("VkLayer_khronos_validation.json",))
    return [str(Path(manifest).parent) for manifest in manifests]


def preloads(validate: bool) -> tuple[str, ...]:
    """Libraries that would otherwise be looked up by name, and found too old or not at all."""
    names = ["libstdc++.so.6", *(["libVkLayer_khronos_validation.so"] if validate else [])]
    return tuple(path for name in names for path in _find(("lib",), (name,))[:1])


def _find(
    folders: tuple[str, ...], patterns: tuple[str, ...], where: list[Path] | None = None
) -> list[str]:
    return [
        str(path)
        for prefix in where or prefixes()
        for folder in folders
        for pattern in patterns
        for path in sorted((prefix / folder).glob(pattern))
    ]
