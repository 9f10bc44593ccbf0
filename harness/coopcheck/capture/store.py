"""The contents of a capture: each stored once, compressed, in a file that is named by its hash."""

import hashlib
import os
import stat
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
import zstandard

from coopcheck.base.errors import BadInputError
from coopcheck.capture.records import CONTENTS, MAX_RECORD_BYTES, Contents, blocks_of

T = TypeVar("T")
STEP = 16 << 20  # so that a size that is merely claimed takes no memory


def damaged(place: object, cause: object) -> BadInputError:
    printable = "".join(c if c.isprintable() else "?" for c in str(cause)[:300])
    return BadInputError(f"{place}: the capture is damaged: {printable}")


def open_plain(path: Path) -> BinaryIO:
    """A link could lead out of the folder, and a pipe or a device would never end."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            raise damaged(path, "this is a link, or otherwise not a plain file")
        return path.open("rb")
    except FileNotFoundError:
        raise damaged(path, "this file is missing") from None
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error


class Store:
    def __init__(self, capture: Path) -> None:
        self.folder = capture / CONTENTS

    @cached_property
    def _is_link(self) -> bool:
        # Only a system that has junctions needs the slower test.
        if os.name == "nt":
            return self.folder.resolve() != self.folder.parent.resolve() / CONTENTS
        return self.folder.is_symlink()

    def path(self, digest: str) -> Path:
        return self.folder / f"{digest}.zst"

    def read(self, digest: str, limit: int = MAX_RECORD_BYTES) -> bytes:
        path, parts, size = self.path(digest), [], 0
        if self._is_link:
            raise damaged(self.folder, "this is a link")
        try:
            with open_plain(path) as file, zstandard.ZstdDecompressor().stream_reader(file) as raw:
                while part := raw.read(min(STEP, limit + 1 - size)):
                    parts.append(part)
                    if (size := size + len(part)) > limit:
                        raise damaged(path, f"it unpacks to more than {limit:,} bytes")
        except zstandard.ZstdError as error:
            raise damaged(path, error) from error
        data = b"".join(parts)
        if hashlib.sha256(data).hexdigest() != digest:
            raise damaged(path, "its contents do not have the hash in its name")
        return data

    def read_buffer(
        self, contents: Contents, size: int, seen: dict[str, memoryview] | None = None
    ) -> bytes:
        """Blocks in `seen` are not read again, and this buffer's own are added to it."""
        seen = {} if seen is None else seen
        digests, left = blocks_of(contents), size
        for digest in digests:
            if digest not in seen:
                seen[digest] = memoryview(self.read(digest, max(left, 0)))
            left -= len(seen[digest])
        if left:
            raise damaged(self.path(digests[-1]), f"it has {size - left:,} bytes, not {size:,}")
        first = seen[digests[0]].obj
        if len(digests) == 1 and isinstance(first, bytes) and len(first) == size:
            return first
        data = b"".join(seen[digest] for digest in digests)
        rest = memoryview(data)
        for digest in digests:  # so that the separate blocks are freed
            seen[digest], rest = rest[: len(seen[digest])], rest[len(seen[digest]) :]
        return data

    def read_as(self, digest: str, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.read(digest), type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise damaged(self.path(digest), error) from error


class GrowingStore(Store):
    """A file stays for as long as something holds it. One thread may use this at a time."""

    def __init__(self, capture: Path) -> None:
        super().__init__(capture)
        self.folder.mkdir()
        self.size = 0  # of its files
        self._holds: dict[str, int] = {}  # for each file
        self._unheld: set[str] = set()
        # Most of the bytes are floats, which the slower levels hardly shrink.
        self._compressor = zstandard.ZstdCompressor(level=-1)

    def add(self, data: bytes | memoryview) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._holds:
            try:
                self.size += self.path(digest).write_bytes(self._compressor.compress(data))
            except OSError:
                self.path(digest).unlink(missing_ok=True)
                raise
            self._holds[digest] = 0
            self._unheld.add(digest)
        return digest

    def add_record(self, record: msgspec.Struct) -> str:
        return self.add(msgspec.json.encode(record))

    def hold(self, digests: Iterable[str]) -> None:
        for digest in digests:
            self._holds[digest] += 1
            self._unheld.discard(digest)

    def release(self, digests: Iterable[str]) -> None:
        for digest in digests:
            self._holds[digest] -= 1
            if not self._holds[digest]:
                self._delete(digest)

    def delete_unheld(self) -> None:
        """Deletes what was added, and has never been held."""
        while self._unheld:
            self._delete(self._unheld.pop())

    def _delete(self, digest: str) -> None:
        del self._holds[digest]
        self.size -= self.path(digest).stat().st_size
        self.path(digest).unlink()
