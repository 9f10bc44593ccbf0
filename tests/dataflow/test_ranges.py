"""Ranges against the plain model: an array with a tag for each byte, and -1 for none."""

import numpy as np
import pytest

from coopcheck.dataflow.ranges import EVERYTHING, NOTHING, Ranges

SIZE = 64


def as_bytes(ranges):
    assert (ranges.starts < ranges.ends).all() and (ranges.ends[:-1] <= ranges.starts[1:]).all()
    tags = np.full(SIZE, -1)
    for start, end, tag in zip(ranges.starts, ranges.ends, ranges.tags, strict=True):
        tags[start:end] = tag
    return tags


def random_ranges(rng):
    starts = rng.integers(0, SIZE - 12, rng.integers(0, 9))
    ends, tags = starts + rng.integers(0, 12, len(starts)), rng.integers(0, 3, len(starts))
    ranges, covering = Ranges.of(starts, ends, tags), np.arange(SIZE)[:, None]
    inside = (starts <= covering) & (covering < ends)
    model = as_bytes(ranges)
    assert ((model >= 0) == inside.any(1)).all()
    assert (inside & (tags == model[:, None])).any(1)[model >= 0].all()
    return ranges, model


@pytest.mark.parametrize("seed", range(4))
def test_set_operations_agree_with_the_model(seed):
    rng = np.random.default_rng(seed)
    for _ in range(200):
        (first, ours), (second, theirs) = random_ranges(rng), random_ranges(rng)
        assert (as_bytes(first | second) == np.where(theirs >= 0, theirs, ours)).all()
        assert (as_bytes(first - second) == np.where(theirs >= 0, -1, ours)).all()
        shared, their_tags = first.overlap(second)
        assert (as_bytes(shared) == np.where(theirs >= 0, ours, -1)).all()
        assert (as_bytes(shared.tagged(their_tags)) == np.where(ours >= 0, theirs, -1)).all()
        words = (ours >= 0).reshape(-1, 4)
        assert ((as_bytes(first.widened(4)) >= 0) == words.any(1).repeat(4)).all()
        assert ((as_bytes(first.narrowed(4)) >= 0) == words.all(1).repeat(4)).all()
        assert (first & EVERYTHING).size == (first | NOTHING).size == (ours >= 0).sum()
