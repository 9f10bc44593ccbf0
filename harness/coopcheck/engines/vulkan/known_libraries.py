"""Remembers which compiler and loader libraries passed their probes, from one run to the next.

A probe costs a process, and the compiler's costs as much as checking a small case. Its answer
depends only on the installed files, so it is kept on disk until they change. Only a success is
kept. Devices are never remembered, since they can change while no file does.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from coopcheck.base.resources import SHADERS
from coopcheck.base.toolchain import cache

PROBE_SHADER = SHADERS / "common" / "probe.comp"


def remembered(library: str, probe: Callable[[], str | None]) -> str | None:
    """The version that `probe` gives for this library, or None if it is not usable."""
    if not (entry := _entry_for(library)):
        return probe()
    with contextlib.suppress(OSError, UnicodeDecodeError):
        if (kept := entry.read_text(encoding="utf-8")).endswith("\n"):  # or its writer was killed
            return kept.removesuffix("\n")
    if version := probe():
        with contextlib.suppress(OSError):  # without a writable folder, it only takes longer
            entry.parent.mkdir(parents=True, exist_ok=True)
            entry.write_text(f"{version}\n", encoding="utf-8")
    return version


def _entry_for(library: str) -> Path | None:
    """Returns None for a bare name, since only the system knows which file that stands for."""
    if not (path := Path(library)).is_absolute():
        return None
    # The folder changes when a library beside this one, such as glslang, is replaced.
    watched = (path, path.parent, PROBE_SHADER)
    try:
        states = [
            (state.st_size, state.st_mtime_ns, state.st_ino) for state in map(os.stat, watched)
        ]
    except OSError:
        return None
    key = repr((library, states, os.getenv("LD_LIBRARY_PATH")))
    return cache.prefix("libraries") / hashlib.sha256(key.encode()).hexdigest()[:32]
