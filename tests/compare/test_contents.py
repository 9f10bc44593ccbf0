"""Parts of a buffer that is stored in blocks."""

import pytest

from coopcheck.base.errors import BadInputError
from coopcheck.capture.store import GrowingStore
from coopcheck.compare.contents import ContentsReader


@pytest.fixture
def store(tmp_path):
    return GrowingStore(tmp_path)


def test_any_part_is_read_across_blocks(store):
    contents = tuple(map(store.add, (b"abc", b"defgh", b"ij")))
    reader = ContentsReader(store)
    for start in range(11):
        for end in range(start, 11):
            assert reader.read(contents, 10, start, end).tobytes() == b"abcdefghij"[start:end]


def test_the_unchanged_end_of_a_buffer_is_never_read(store):
    start, old, new, end = map(store.add, (b"abc", b"defgh", b"deFgh", b"ij"))
    store.path(end).unlink()
    reader = ContentsReader(store)
    assert reader.changed_part((start, old, end), (start, new, end), 10) == (3, 8)
    assert reader.changed_part((start, old, end), (start, old, end), 10) == (0, 0)


def test_a_buffer_with_too_few_bytes_is_damaged(store):
    with pytest.raises(BadInputError, match="a buffer has 3 bytes, not 10"):
        ContentsReader(store).read(store.add(b"abc"), 10, 0, 10)
