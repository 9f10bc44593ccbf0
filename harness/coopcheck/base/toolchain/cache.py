"""The conda environments that coopcheck installs for itself when the machine lacks something."""

import os
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from coopcheck.base.errors import NothingTestedError

_MARKER = "coopcheck-installed"  # written last, so that an interrupted install is made again
TOOLCHAIN = "toolchain"
PACKAGES = (
    "libvulkan-loader>=1.4",
    "mesa-lavapipe>=26.1",
    "shaderc>=2025.1",
    "spirv-tools",
    "vulkan-validation-layers>=1.4.321",
)


def prefix(name: str = TOOLCHAIN) -> Path:
    folder = os.getenv("COOPCHECK_CACHE") or platformdirs.user_cache_dir("coopcheck", False)
    return Path(folder, name).absolute()


def is_installed(name: str = TOOLCHAIN) -> bool:
    return (prefix(name) / _MARKER).exists()


def install(client: str, name: str = TOOLCHAIN, packages: Sequence[str] = PACKAGES) -> None:
    # Every worker imports this file, and starts sooner without these.
    import filelock

    from coopcheck.base.toolchain import conda

    try:
        prefix(name).parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{prefix(name)}.lock"):
            if not is_installed(name):  # another process may have held the lock
                conda.create_environment(client, prefix(name), packages)
                (prefix(name) / _MARKER).touch()
    except OSError as error:
        cause = f"{error.strerror}; set COOPCHECK_CACHE to a writable folder"
        raise NothingTestedError(f"cannot install into {prefix(name)}: {cause}") from error
