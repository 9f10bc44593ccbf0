"""The formats that `gguf` does not decode, on blocks worked out by hand, and GGUF files."""

import struct

import numpy as np
import pytest
from numpy.random import RandomState

from coopcheck.numerics.formats import FORMATS
from coopcheck.numerics.gguf_file import read_tensors


@pytest.mark.parametrize(
    ("name", "size", "start", "values"),
    [
        ("q1_0", 18, b"\x00\x38\x05", [0.5, -0.5, 0.5, -0.5]),
        ("q2_0", 18, b"\x00\x38\xe4", [-0.5, 0, 0.5, 1]),
        ("q8_1", 36, b"\x00\x38\x11\x22\x03\xff", [1.5, -0.5, 0, 0]),
        ("q8_k", 292, b"\x00\x00\x00\x3f\x03\xff", [1.5, -0.5, 0, 0]),
    ],
)
def test_a_known_block(name, size, start, values):
    format = FORMATS[name]
    block = np.frombuffer(start.ljust(size, b"\0"), format.block)
    assert format.decode(block)[0, :4].tolist() == values


def test_drawn_blocks_hold_their_own_sums():
    q8_1, q8_k = (FORMATS[name].draw(RandomState(0), 50, exact=True) for name in ("q8_1", "q8_k"))
    np.testing.assert_array_equal(q8_1["s"], FORMATS["q8_1"].decode(q8_1).sum(axis=1))
    np.testing.assert_array_equal(q8_k["bsums"][:, 1], q8_k["qs"][:, 16:32].sum(axis=1))


def test_a_model_opens_whatever_types_it_has(tmp_path):
    tensors = [(b"a", 42, 0), (b"b", 99, 64), (b"c", 9, 64)]
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), 0)
    for name, type, offset in tensors:
        head += struct.pack("<Q1sIQQIQ", 1, name, 2, 64, 2, type, offset)
    (tmp_path / "m.gguf").write_bytes(head.ljust(160 + 64 + 144, b"\0"))
    assert [tuple(each) for each in read_tensors(tmp_path / "m.gguf")] == [
        ("a", "Q2_0", (2, 64), 160, 36),
        ("b", "type 99", (2, 64), 224, 0),
        ("c", "Q8_1", (2, 64), 224, 144),
    ]
