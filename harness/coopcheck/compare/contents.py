"""Reads parts of a capture's buffers, and keeps the blocks that were read last.

A program may bind hundreds of megabytes and change only a few of them. Equal blocks have equal
hashes, so the part that changed is known without reading the rest.
"""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import takewhile

import numpy as np

from coopcheck.base.components import Array
from coopcheck.capture.records import Contents, blocks_of
from coopcheck.capture.store import Store, damaged

CACHE_BYTES = 384 << 20


class ContentsReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._blocks: OrderedDict[str, Array] = OrderedDict()
        self._cached_bytes = 0
        self._lengths: dict[str, int] = {}

    def read(self, contents: Contents, size: int, start: int, end: int) -> Array:
        """These bytes of a buffer that has `size` of them."""
        parts, position = [], 0
        for digest in blocks_of(contents):
            if position >= end:
                break
            length = self._length(digest, size)
            if position + length > start:
                parts.append(self._block(digest, size)[max(0, start - position) : end - position])
            position += length
        if not end <= position <= size:
            raise damaged(self._store.folder, f"a buffer has {position:,} bytes, not {size:,}")
        return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.uint8), *parts])

    def changed_part(self, before: Contents, after: Contents, size: int) -> tuple[int, int]:
        """A start and an end, outside which the two are equal."""
        old, new = blocks_of(before), blocks_of(after)
        if old == new:
            return 0, 0
        first = _count_equal(old, new)
        last = len(new) - _count_equal(reversed(old[first:]), reversed(new[first:]))
        lengths = [self._length(digest, size) for digest in new[:last]]
        return sum(lengths[:first]), sum(lengths)

    def _length(self, digest: str, limit: int) -> int:
        if digest not in self._lengths:
            self._lengths[digest] = self._block(digest, limit).size
        return self._lengths[digest]

    def _block(self, digest: str, limit: int) -> Array:
        if digest not in self._blocks:
            block = np.frombuffer(self._store.read(digest, limit), np.uint8)
            self._blocks[digest] = block
            self._cached_bytes += block.size
            while self._cached_bytes > CACHE_BYTES and len(self._blocks) > 2:
                self._cached_bytes -= self._blocks.popitem(last=False)[1].size
        self._blocks.move_to_end(digest)
        return self._blocks[digest]


def _count_equal(old: Iterable[str], new: Iterable[str]) -> int:
    """How many hashes are equal before the first that differs."""
    return sum(takewhile(bool, map(str.__eq__, old, new)))
