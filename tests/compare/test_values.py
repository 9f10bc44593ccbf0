"""The error between two outputs, and the type of values whose declaration does not tell it."""

import numpy as np
import pytest

from coopcheck.base.components import COMPONENTS
from coopcheck.compare.matching import NARROW_PRECISION
from coopcheck.compare.values import Values, closest, element_errors, guessed_scalar, ordinary_error

NORMAL = np.random.default_rng(0).normal(size=4096)


def values(elements, changed=None):
    return Values(elements, np.arange(elements.size) if changed is None else changed, True)


@pytest.mark.parametrize("count", [16, 4096])
@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize(
    ("declared", "scalar"),
    [
        ({"u32"}, "f32"),
        ({"u32"}, "f16"),
        ({"f16", "f32"}, "f32"),
        ({"u16"}, "bf16"),
        (set(), "f32"),
    ],
)
def test_floats_are_recognised_in_buffers_of_other_types(declared, scalar, scale, count):
    data = (scale * NORMAL[:count]).astype(COMPONENTS[scalar].dtype).view(np.uint8)
    assert guessed_scalar(data, declared) == scalar


def test_integers_stay_integers():
    hashes = np.random.default_rng(0).integers(0, 2**32, 4096, np.uint32)
    for data in (hashes, np.arange(500, dtype=np.uint32)):
        assert guessed_scalar(data.view(np.uint8), {"u32"}) == "u32"


@pytest.mark.parametrize("wrong", [np.nan, np.inf, 0, -NORMAL[6]])
def test_one_wrong_element_shows_among_rounding_and_masks(wrong):
    old = np.append(NORMAL, [-1e9, -np.inf])
    new = np.append(NORMAL.astype(np.float16), [-1e9, -np.inf])
    assert element_errors(old, new)[1] < 1e-3
    new[6] = wrong
    assert element_errors(old, new)[1] > NARROW_PRECISION


def test_the_fast_way_gives_the_same_error_or_none():
    old = np.tile(NORMAL, 20).astype(np.float32)
    new = old.astype(np.float16)
    for last in (new[-1], 3):
        new[-1] = last
        expected = element_errors(old.astype(float), new.astype(float))[1]
        assert ordinary_error(old, new) == pytest.approx(expected, rel=0.01)
    for last in (np.nan, -np.inf, -60000):
        new[-1] = last
        assert ordinary_error(old, new) is None


def test_other_layouts_are_told_from_other_values():
    padded = np.pad(NORMAL.reshape(64, 64), ((0, 0), (0, 8))).ravel()
    transposed = NORMAL.reshape(64, 64).T.ravel()
    unrelated = np.random.default_rng(1).normal(size=4096)
    old = values(NORMAL)
    assert closest(old, values(padded, np.flatnonzero(padded)), 0.03) == (0, "moved")
    assert closest(old, values(transposed), 0.03) == (0, "permuted")
    error, placement = closest(old, values(unrelated), 0.03)
    assert error > 1 and placement == "same"
