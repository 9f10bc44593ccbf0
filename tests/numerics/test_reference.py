"""The numpy side: formats against gguf, exact data, and the error bound."""

import gguf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS
from coopcheck.decode.samples import draw_samples
from coopcheck.numerics.formats import FORMATS
from coopcheck.numerics.formats.base import QUANTUM
from coopcheck.numerics.product import draw_left, draw_right, product, product_bound

F16, F32 = COMPONENTS["f16"], COMPONENTS["f32"]
Q4_K = FORMATS["q4_k"]
depths = st.sampled_from([1, 2, 7, 129, 2049, 16384])
accumulators = st.sampled_from([F16, F32])


def test_q4_k_equals_gguf_on_arbitrary_bytes():
    raw = np.frombuffer(RandomState(0).bytes(2000 * 144), np.uint8)
    with np.errstate(invalid="ignore"):
        ours = Q4_K.decode(raw.view(Q4_K.block))
        theirs = gguf.dequantize(raw.reshape(-1, 144), gguf.GGMLQuantizationType.Q4_K)
    np.testing.assert_array_equal(ours, theirs)


def test_the_tables_of_fields_have_ggufs_sizes():
    decoded = {kind for kind in gguf.quants._type_traits if gguf.GGML_QUANT_SIZES[kind][0] > 1}
    for kind in decoded:
        format = FORMATS[kind.name.lower()]
        assert (format.values, format.block.itemsize) == gguf.GGML_QUANT_SIZES[kind]
    assert len(FORMATS) == 28


@pytest.mark.parametrize("name", FORMATS)
def test_the_tolerance_hides_no_flipped_bit_of_a_quantized_value(name):
    format = FORMATS[name]
    samples = draw_samples(format, RandomState(0))
    payload = max(format.fields, key=lambda field: format.block[field].itemsize)
    flipped = samples.blocks.copy()
    flipped[payload].view(np.uint8)[:, 2] ^= 0x40 if name == "f32" else 1
    changed = format.decode(flipped)
    moved = (changed != samples.expected).any(axis=1)
    assert samples.wrong(changed).any(axis=1)[moved].mean() > 0.75
    assert not samples.wrong(samples.expected.astype(np.float16)).any()


@pytest.mark.parametrize("name", [name for name, format in FORMATS.items() if format.callback])
def test_exact_blocks_need_no_rounding(name):
    decoded = FORMATS[name].decode(FORMATS[name].draw(RandomState(0), 5000, exact=True))
    np.testing.assert_array_equal(decoded.astype(np.float16), decoded)
    assert not (decoded % QUANTUM).any()


def summed(left, right, dtype, order):
    """The product in the accumulator's own type, one term at a time."""
    terms = (left.astype(dtype)[:, :, None] * right.astype(dtype)[None])[:, order]
    return np.add.accumulate(terms, axis=1, dtype=dtype)[:, -1].astype(np.float64)


@settings(max_examples=30)
@given(st.integers(0, 99), depths, accumulators)
def test_exact_data_is_exact_in_any_order(seed, k, accumulator):
    rng = RandomState(seed)
    left = draw_left(rng, 3, k, F16, accumulator, exact=True)
    right = draw_right(rng, left, 4, F16, accumulator, quantum=1)
    # The worst order adds up all terms of one sign first.
    worst = product(np.abs(left), np.abs(right))
    assert 0 < worst.max() <= 2 ** (np.finfo(accumulator.dtype).nmant + 1)
    found = summed(left, right, accumulator.dtype, rng.permutation(k))
    np.testing.assert_array_equal(found, product(left, right))


@settings(max_examples=30)
@given(st.integers(0, 99), depths, accumulators)
def test_the_bound_holds_in_any_order_and_is_smaller_than_the_values(seed, k, accumulator):
    rng = RandomState(seed)
    left = draw_left(rng, 8, k, F16, accumulator, exact=False)
    right = draw_right(rng, left, 8, F16, accumulator, quantum=None)
    expected, bound = product(left, right), product_bound(left, right, accumulator)
    found = summed(left, right, accumulator.dtype, rng.permutation(k))
    assert (np.abs(found - expected) <= bound).all()
    assert bound.mean() < 0.3 * np.abs(expected).mean()


@pytest.mark.parametrize("exact", [True, False])
def test_inputs_are_asymmetric(exact):
    left = draw_left(RandomState(0), 32, 32, F16, F32, exact)
    assert (left != left.T).mean() > 0.9
