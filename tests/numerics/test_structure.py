"""What a formula is said to need is what changes its value."""

import numpy as np
import pytest

from coopcheck.numerics.formula import compute
from coopcheck.numerics.structure import Structure, guess_formula

RNG = np.random.RandomState(0)
ARRAYS = {
    "a": RNG.rand(2, 3, 4),
    "b": RNG.rand(5, 4),
    "x": RNG.rand(4),
    "mask": RNG.rand(3, 5),
}


@pytest.mark.parametrize(
    "text",
    [
        "a @ b.T",
        "b @ x",
        "x @ b.T",
        "(b @ a.mT).transpose(2, 0, 1)",
        "softmax(a @ b.T * 0.5 + mask) @ b",
        "a.sum(1) + x",
        "sum(a * x, axis=-1)[:, 1:]",
        "concatenate([b, a[1]], 0) * 2",
        "pad(flip(b.reshape(n, 2), 1), 1)",
        "a / sqrt((a * a).mean(-1, keepdims=True))",
        "np.exp(repeat(b, 2, 0))",
    ],
)
def test_the_values_that_an_element_needs(text):
    before = compute(text, ARRAYS, {"n": 10})
    for element in (before.size // 2, before.size - 1):
        needs = Structure(text, ARRAYS, {"n": 10}).needs(before.shape, np.array([element]))
        for name, array in ARRAYS.items():
            changes = np.zeros(array.shape, bool)
            for at in range(array.size):
                moved = array.copy()
                moved.flat[at] += 1
                after = compute(text, ARRAYS | {name: moved}, {"n": 10})
                changes.flat[at] = after.flat[element] != before.flat[element]
            assert np.array_equal(needs.get(name, np.zeros_like(changes)), changes), name


@pytest.mark.parametrize("text", ["(b @ a.mT).transpose(2, 0, 1)", "b[1:] @ x"])
def test_a_product_is_found_under_its_rearrangements(text):
    found = Structure(text, ARRAYS, {}).product()
    left, right = (ARRAYS[view.name].flat[view.indices] for view in (found.left, found.right))
    assert np.allclose(compute(text, ARRAYS, {}).flat[found.places], left @ right)
    assert Structure(f"exp({text})", ARRAYS, {}).product() is None


def test_the_formula_behind_given_numbers_is_guessed():
    assert guess_formula(ARRAYS["a"] @ ARRAYS["b"].T, ARRAYS) == "a @ b.mT"
    assert guess_formula(ARRAYS["b"] + 1, ARRAYS) is None
