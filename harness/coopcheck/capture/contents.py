"""The bytes of a dispatch's buffers, whether the layer has just sent them or sent them earlier.

native/layer/contents.hpp explains the layer's side. It sends unchanged contents only once, under a
key, so the store has to keep those until the layer says that it has forgotten the key.
"""

from collections.abc import Iterable

from coopcheck.capture.events import ContentsReference, DispatchCopied
from coopcheck.capture.store import GrowingStore


class BufferContents:
    """It reads from the store, or adds to it, only when it is asked for what it does not have."""

    def __init__(
        self, store: GrowingStore, size: int, data: memoryview | None, digest: str | None
    ) -> None:
        self._store, self._size, self._data, self._digest = store, size, data, digest

    @property
    def data(self) -> memoryview:
        if self._data is None:
            assert self._digest
            self._data = memoryview(self._store.read(self._digest, self._size))
        return self._data

    @property
    def digest(self) -> str:
        if self._digest is None:
            self._digest = self._store.add(self.data)
        return self._digest


class ContentsLedger:
    def __init__(self, store: GrowingStore) -> None:
        self._store = store
        self._digests: dict[tuple[int, int], str] = {}  # by process and key

    def contents_of(
        self, process: int, event: DispatchCopied, raw: bytes
    ) -> tuple[list[BufferContents], dict[int, BufferContents]]:
        """Each span before the dispatch, and those that it may have written, afterwards."""

        def resolved(reference: ContentsReference, size: int) -> BufferContents:
            at, key = reference.at, reference.key
            data = None if at is None else memoryview(raw)[at : at + size]
            known = None if key is None else self._digests.get((process, key))
            contents = BufferContents(self._store, size, data, known)
            if key is not None and not known:
                self._digests[process, key] = contents.digest
                self._store.hold([contents.digest])
            return contents

        before, after = [], {}
        for index, span in enumerate(event.buffers):
            before.append(resolved(span.before, span.size))
            if span.after:
                after[index] = resolved(span.after, span.size)
        return before, after

    def forget(self, process: int, keys: Iterable[int]) -> None:
        self._store.release([self._digests.pop((process, key)) for key in keys])

    def forget_all(self) -> None:
        self._store.release(list(self._digests.values()))
        self._digests.clear()
