"""The contents of a capture: each stored once, compressed, in a file that is named by its hash."""

import hashlib
import stat
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
import zstandard

from coopcheck.base.errors import BadInputError
from coopcheck.capture.records import CONTENTS, MAX_RECORD_BYTES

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

    def path(self, digest: str) -> Path:
        return self.folder / f"{digest}.zst"

    def read(self, digest: str, limit: int = MAX_RECORD_BYTES) -> bytes:
        path, parts, size = self.path(digest), [], 0
        if self.folder.resolve() != self.folder.parent.resolve() / CONTENTS:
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

    def read_as(self, digest: str, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.read(digest), type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise damaged(self.path(digest), error) from error


class FullError(Exception):
    pass


class GrowingStore(Store):
    def __init__(self, capture: Path, limit: int) -> None:
        super().__init__(capture)
        self.folder.mkdir()
        self.size, self._limit = 0, limit
        self._compressor = zstandard.ZstdCompressor(level=1)

    def add(self, data: bytes | memoryview) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if not self.path(digest).exists():
            packed = self._compressor.compress(data)
            if self.size + len(packed) > self._limit:
                raise FullError
            self.size += self.path(digest).write_bytes(packed)
        return digest

    def add_record(self, record: msgspec.Struct) -> str:
        return self.add(msgspec.json.encode(record))
