"""Drives the user's conda client. Standard library only, because the build imports it too."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from coopcheck.base.errors import NothingTestedError


def find_client() -> str | None:
    # After `conda init` the client is a shell function, and only its variable leads to it.
    names = ("micromamba", "mamba", "conda", os.getenv("MAMBA_EXE"), os.getenv("CONDA_EXE"))
    return next((found for name in names if name and (found := shutil.which(name))), None)


def create_environment(client: str, prefix: Path, packages: Sequence[str]) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    command = [client, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge", *packages]
    # pip's build isolation sets PYTHONPATH, which would hide conda's own modules from it.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = (done.stderr or done.stdout).strip()[-1000:]
        raise NothingTestedError(f"{client} could not install {' '.join(packages)}:\n{said}")
