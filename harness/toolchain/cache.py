"""The conda environment that coopcheck installs for itself when the machine lacks something."""

import os
from pathlib import Path

import filelock
import platformdirs

from harness.errors import NothingTestedError
from harness.toolchain import conda

PACKAGES = (
    "libvulkan-loader>=1.4",
    "mesa-lavapipe>=26.1",
    "shaderc>=2025.1",
    "vulkan-validation-layers>=1.4.321",
)


def prefix() -> Path:
    folder = os.getenv("COOPCHECK_CACHE") or platformdirs.user_cache_dir("coopcheck", False)
    return Path(folder, "toolchain").absolute()


def is_installed() -> bool:
    return _marker().exists()


def install(client: str) -> None:
    try:
        prefix().parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(prefix().with_suffix(".lock")):
            if not is_installed():  # another process may have held the lock
                conda.create_environment(client, prefix(), PACKAGES)
                _marker().touch()
    except OSError as error:
        cause = f"{error.strerror}; set COOPCHECK_CACHE to a writable folder"
        raise NothingTestedError(f"cannot install into {prefix()}: {cause}") from error


def _marker() -> Path:
    """Written last, so that an interrupted install is made again."""
    return prefix() / "coopcheck-installed"
