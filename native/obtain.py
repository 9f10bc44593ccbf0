"""Build step: finds or obtains Kompute's sources and the Vulkan headers.

Usage: obtain.py WORK_FOLDER [INCLUDE_FOLDER...]. Prints both folders as a CMake list.
"""

import os
import re
import sys
from pathlib import Path

from unearth import PackageFinder

# The package is not installed yet, so it is imported from the checkout.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "harness"))

from coopcheck.base.errors import CoopcheckError
from coopcheck.base.toolchain import conda

KOMPUTE = "kp==0.9.0"
KOMPUTE_SHA256 = "98e583dc6e9731ff6d7a3e3317817e4d93f7b2945929619e29a56325db279949"
OLDEST_HEADERS = 321  # the first SDK with the bfloat16 and float8 extensions


def kompute_sources(work: Path) -> Path:
    # `pip download` would run the package's own build, which clones three repositories.
    target = work / "kompute"
    if not (target / "src" / "Tensor.cpp").exists():
        finder = PackageFinder(index_urls=os.getenv("PIP_INDEX_URL", "").split(), no_binary=["kp"])
        if os.getenv("PIP_NO_INDEX"):
            finder.sources.clear()
        for location in os.getenv("PIP_FIND_LINKS", "").split():
            finder.add_find_links(location)
        package = finder.find_best_match(KOMPUTE).best
        if package is None:
            sys.exit(f"Cannot find the source package {KOMPUTE}: see docs/install.md.")
        finder.download_and_unpack(package.link, target, hashes={"sha256": [KOMPUTE_SHA256]})
    return target / "src"


def has_recent_headers(include: Path) -> bool:
    if not (include / "vulkan" / "vulkan.hpp").exists():
        return False
    core = (include / "vulkan" / "vulkan_core.h").read_text(encoding="utf-8")
    version = re.search(r"#define VK_HEADER_VERSION (\d+)", core)
    return version is not None and int(version[1]) >= OLDEST_HEADERS


def vulkan_headers(work: Path, system_folders: list[Path]) -> Path:
    own = work / "headers"

    def search() -> Path | None:
        prefixes = (os.getenv("VULKAN_SDK"), sys.prefix, os.getenv("CONDA_PREFIX"), own)
        folders = [Path(p, sub) for p in prefixes if p for sub in ("include", "Library/include")]
        return next(filter(has_recent_headers, folders + system_folders), None)

    if not search() and (client := conda.find_client()):
        conda.create_environment(client, own, [f"libvulkan-headers>=1.4.{OLDEST_HEADERS}"])
    return search() or sys.exit(
        f"coopcheck needs Vulkan headers 1.4.{OLDEST_HEADERS} or later. Install the Vulkan SDK "
        "and set VULKAN_SDK, or install micromamba, mamba or conda, and the build will get them."
    )


if __name__ == "__main__":
    work_folder, *include_folders = map(Path, sys.argv[1:])
    try:
        found = vulkan_headers(work_folder, include_folders), kompute_sources(work_folder)
    except CoopcheckError as error:
        sys.exit(str(error))
    print(";".join(folder.as_posix() for folder in found), end="")
