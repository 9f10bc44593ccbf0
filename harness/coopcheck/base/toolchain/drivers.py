"""Finds the manifest that Vulkan's loader needs for a --driver option."""

import re
from collections.abc import Callable
from pathlib import Path

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.base.toolchain import cache, conda, locations


def driver_manifest(choice: str, notify: Callable[[str], None], offline: bool) -> str:
    """`choice` is a manifest's path, or lavapipe=VERSION."""
    if not (build := re.fullmatch(r"lavapipe=+(\d+(\.\d+)*)", choice, re.IGNORECASE)):
        if not Path(choice).is_file():
            raise BadInputError(f"--driver {choice}: neither a manifest file nor lavapipe=VERSION")
        return str(Path(choice).absolute())

    name = f"lavapipe-{build[1]}"
    if not cache.is_installed(name):
        if offline or not (client := conda.find_client()):
            obstacle = (
                "--offline forbids that" if offline else "that needs micromamba, mamba or conda"
            )
            raise NothingTestedError(f"lavapipe {build[1]} has to be installed, and {obstacle}")
        notify(f"Installing lavapipe {build[1]} from conda-forge into {cache.prefix(name)}")
        cache.install(client, name, [f"mesa-lavapipe={build[1]}"])
    manifests = locations.lavapipe_manifests([cache.prefix(name)])
    if not manifests:
        raise NothingTestedError(
            f"{cache.prefix(name)} has no driver manifest; delete it and retry"
        )
    return manifests[0]
