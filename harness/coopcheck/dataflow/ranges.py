"""Sets of bytes, as sorted arrays of ranges. One dispatch may touch a million ranges."""

from dataclasses import dataclass

import numpy as np

from coopcheck.base.components import Array

END_OF_MEMORY = 2**62


@dataclass(frozen=True, slots=True, eq=False)
class Ranges:
    """Disjoint, non-empty ranges of bytes in ascending order. Each carries an integer, its tag.

    The three arrays are int64, and are never changed.
    """

    starts: Array
    ends: Array
    tags: Array

    @classmethod
    def single(cls, start: int, end: int, tag: int = 0) -> "Ranges":
        if start >= end:
            return NOTHING
        return cls(*(np.array([number], np.int64) for number in (start, end, tag)))

    @classmethod
    def of(cls, starts: Array, ends: Array, tags: Array | int = 0) -> "Ranges":
        """From ranges in any order. Where they overlap, the one that starts first keeps its tag."""
        if not len(starts):
            return NOTHING
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order].astype(np.int64), ends[order].astype(np.int64)
        sorted_tags = np.broadcast_to(tags, order.shape)[order].astype(np.int64)
        starts[1:] = np.maximum(starts[1:], np.maximum.accumulate(ends)[:-1])
        return cls(starts, ends, sorted_tags).where(starts < ends).joined()

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def size(self) -> int:
        """The number of bytes."""
        return int((self.ends - self.starts).sum())

    def where(self, selection: Array | slice) -> "Ranges":
        return Ranges(self.starts[selection], self.ends[selection], self.tags[selection])

    def shifted(self, distance: int) -> "Ranges":
        return Ranges(self.starts + distance, self.ends + distance, self.tags)

    def tagged(self, tags: Array | int) -> "Ranges":
        return Ranges(self.starts, self.ends, np.zeros_like(self.starts) + tags)

    def joined(self, across_tags: bool = False) -> "Ranges":
        """Joins neighbours that touch and have the same tag, or else takes the first one's tag."""
        if len(self) < 2:
            return self
        is_break = self.starts[1:] != self.ends[:-1]
        if not across_tags:
            is_break |= self.tags[1:] != self.tags[:-1]
        is_first, is_last = np.append(True, is_break), np.append(is_break, True)
        return Ranges(self.starts[is_first], self.ends[is_last], self.tags[is_first])

    def widened(self, unit: int) -> "Ranges":
        """To multiples of `unit`."""
        return Ranges.of(self.starts // unit * unit, -(-self.ends // unit) * unit, self.tags)

    def narrowed(self, unit: int) -> "Ranges":
        """To the multiples of `unit` that it holds whole."""
        whole = self.joined(across_tags=True)
        starts, ends = -(-whole.starts // unit) * unit, whole.ends // unit * unit
        return self & Ranges(starts, ends, whole.tags).where(starts < ends)

    def overlap(self, other: "Ranges") -> tuple["Ranges", Array]:
        """The bytes that are in both, with the tags of this set; and the other's tag for each."""
        if not (len(self) and len(other)):
            return NOTHING, NOTHING.tags
        near = self.where(self._window(other))
        first = other.ends.searchsorted(near.starts, "right")
        counts = other.starts.searchsorted(near.ends, "left") - first
        ours = np.repeat(np.arange(len(near)), counts)
        theirs = np.arange(len(ours)) + np.repeat(first - (counts.cumsum() - counts), counts)
        starts = np.maximum(near.starts[ours], other.starts[theirs])
        ends = np.minimum(near.ends[ours], other.ends[theirs])
        return Ranges(starts, ends, near.tags[ours]), other.tags[theirs]

    def __and__(self, other: "Ranges") -> "Ranges":
        return self if other is EVERYTHING else self.overlap(other)[0]

    def __sub__(self, other: "Ranges") -> "Ranges":
        if other is EVERYTHING:
            return NOTHING
        if not (len(self) and len(other)):
            return self
        starts, ends = np.append(0, other.ends), np.append(other.starts, END_OF_MEMORY)
        return self & Ranges(starts, ends, starts).where(starts < ends)

    def __or__(self, other: "Ranges") -> "Ranges":
        """The bytes that are in either. Those that are in both take the other's tag."""
        if other is EVERYTHING or not len(self):
            return other
        if not len(other):
            return self
        window = self._window(other)
        kept = self.where(window) - other
        order = np.argsort(np.concatenate([kept.starts, other.starts]), kind="stable")
        middle = _concatenated(kept, other).where(order)
        before, after = self.where(slice(window.start)), self.where(slice(window.stop, None))
        return _concatenated(before, middle, after).joined()

    def _window(self, other: "Ranges") -> slice:
        """Which of these ranges lie between the other's first byte and its last."""
        first = self.ends.searchsorted(other.starts[0], "right")
        return slice(first, self.starts.searchsorted(other.ends[-1], "left"))


def _concatenated(*parts: Ranges) -> Ranges:
    return Ranges(
        np.concatenate([part.starts for part in parts]),
        np.concatenate([part.ends for part in parts]),
        np.concatenate([part.tags for part in parts]),
    )


NOTHING = Ranges(*(np.zeros(0, np.int64) for _ in range(3)))
EVERYTHING = Ranges.single(0, END_OF_MEMORY)
