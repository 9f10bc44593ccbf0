"""The bytes of a dispatch's buffers, whether the layer has just sent them or sent them earlier.

native/layer/contents.hpp explains the layer's side. It sends unchanged contents only once, under a
key, so the store has to keep those until the layer says that it has forgotten the key.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from coopcheck.capture.events import ContentsBlock, DispatchCopied
from coopcheck.capture.records import Contents
from coopcheck.capture.store import GrowingStore


class _Block:
    """It reads from the store, or adds to it, only when it is asked for what it does not have."""

    def __init__(
        self, store: GrowingStore, size: int, data: memoryview | None, digest: str | None
    ) -> None:
        self.size = size
        self._store, self._data, self._digest = store, data, digest

    @property
    def data(self) -> memoryview:
        if self._data is None:
            assert self._digest
            return memoryview(self._store.read(self._digest, self.size))
        return self._data

    @property
    def digest(self) -> str:
        if self._digest is None:
            self._digest = self._store.add(self.data)
        return self._digest


class BufferContents:
    def __init__(self, store: GrowingStore, blocks: Sequence[_Block]) -> None:
        self._store, self._blocks = store, blocks

    @cached_property
    def data(self) -> memoryview:
        return memoryview(b"".join(block.data for block in self._blocks))

    def stored(self, leading_zeros: int = 0) -> Contents:
        digests = [block.digest for block in self._blocks]
        if leading_zeros:
            digests.insert(0, self._store.add(bytes(leading_zeros)))
        return digests[0] if len(digests) == 1 else tuple(digests)

    def changes_since(self, earlier: "BufferContents") -> Iterator[tuple[int, _Block, _Block]]:
        """Each block that differs, as its offset, its earlier state and its present one."""
        offset = 0
        for old, new in zip(earlier._blocks, self._blocks, strict=True):
            if old.digest != new.digest:
                yield offset, old, new
            offset += new.size


class ContentsLedger:
    def __init__(self, store: GrowingStore) -> None:
        self._store = store
        self._digests: dict[tuple[int, int], str] = {}  # by process and key

    def contents_of(
        self, process: int, event: DispatchCopied, raw: bytes
    ) -> tuple[list[BufferContents], dict[int, BufferContents]]:
        """Each span before the dispatch, and those that it may have written, afterwards."""

        def resolved(block: ContentsBlock) -> _Block:
            at, key, size = block.at, block.key, block.size
            data = None if at is None else memoryview(raw)[at : at + size]
            known = None if key is None else self._digests.get((process, key))
            contents = _Block(self._store, size, data, known)
            if key is not None and not known:
                self._digests[process, key] = contents.digest
                self._store.hold([contents.digest])
            return contents

        before, after = [], {}
        for index, span in enumerate(event.buffers):
            before.append(BufferContents(self._store, list(map(resolved, span.before))))
            if span.after:
                after[index] = BufferContents(self._store, list(map(resolved, span.after)))
        return before, after

    def forget(self, process: int, keys: Iterable[int]) -> None:
        self._store.release([self._digests.pop((process, key)) for key in keys])

    def forget_all(self) -> None:
        self._store.release(list(self._digests.values()))
        self._digests.clear()
