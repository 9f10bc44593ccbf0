from collections import Counter

from tests.faulty_driver import CHANGES, miscompiling
from tests.random_shaders.comparison import compare_all

COUNT = 80


def test_lavapipe_stays_within_the_interpreters_bounds(lavapipe):
    totals, problems = Counter(), {}
    for seed, counts, problem in compare_all(lavapipe, range(COUNT)):
        totals.update(counts)
        problems |= {seed: problem} if problem else {}
    assert not problems
    assert totals["compared"] == COUNT
    assert totals["tight floats"] > 0.7 * totals["floats"]
    assert totals["tight integers"] > 0.8 * totals["integers"]


def test_a_miscompiling_driver_does_not(lavapipe):
    for name in ("OpFMul", "OpBitwiseXor"):
        results = compare_all(miscompiling(lavapipe, CHANGES[name]), range(COUNT))
        assert any("values differ" in problem for _, _, problem in results)
