"""Compiled pipelines on disk, shared by all workers and by later runs.

NVIDIA's own cache gives each of several processes a separate file, so that every worker compiles
every pipeline, and a second run finds few of them again.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coopcheck.base.toolchain import cache
from coopcheck.model.capabilities import DeviceInfo

MAX_FILES = 8000
OFF_SWITCH = "COOPCHECK_NO_PIPELINE_CACHE"
CHECKSUM_BYTES = 32
HEADER_BYTES = 32  # of a VkPipelineCache; they name the driver's build


@dataclass
class StoredPipeline:
    data: bytes = b""  # a VkPipelineCache. The driver ignores one from another build of itself


class PipelineStore:
    def __init__(self, device: DeviceInfo, folder: Path | None = None) -> None:
        self._driver = (device.name, device.driver, device.driver_version, device.driver_info)
        # lavapipe compiles at the first dispatch, and keeps nothing in a VkPipelineCache.
        self._is_on = device.is_gpu and not os.getenv(OFF_SWITCH)
        self._folder = folder or cache.prefix("pipelines")

    @contextlib.contextmanager
    def entry(self, *key: object) -> Iterator[StoredPipeline]:
        """Keeps what the caller leaves in it. Meanwhile, others who want the same one wait."""
        if not self._is_on:
            yield StoredPipeline()
            return
        import filelock  # a run on the CPU starts sooner without it

        path = self._folder / hashlib.sha256(repr((self._driver, key)).encode()).hexdigest()[:32]
        with contextlib.ExitStack() as held:
            if not (found := _read(path)):
                # Without a writable folder, it only takes longer.
                with contextlib.suppress(OSError):
                    self._folder.mkdir(parents=True, exist_ok=True)
                    held.enter_context(filelock.FileLock(path.with_suffix(".lock")))
                found = _read(path)
            yield (entry := StoredPipeline(found))
            if entry.data[:HEADER_BYTES] != found[:HEADER_BYTES]:
                with contextlib.suppress(OSError):
                    path.write_bytes(hashlib.sha256(entry.data).digest() + entry.data)

    def prune(self) -> None:
        with contextlib.suppress(OSError):
            if self._is_on and len(files := list(self._folder.iterdir())) > MAX_FILES:
                for path in sorted(files, key=os.path.getmtime)[: -MAX_FILES // 2]:
                    path.unlink()


def _read(path: Path) -> bytes:
    """A driver trusts what it is given, so a torn or damaged file counts as none."""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[CHECKSUM_BYTES:]).digest() == stored[:CHECKSUM_BYTES]:
            return stored[CHECKSUM_BYTES:]
    return b""
