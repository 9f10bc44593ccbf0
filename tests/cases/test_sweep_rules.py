"""The rule of a sweep, from made-up outcomes."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coopcheck.cases.sweeps.groups import failure_groups
from coopcheck.cases.sweeps.rule import find_rule
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.result import Result

SIZES = [1, 7, 8, 9, 16, 17, 24, 33, 64]
POINTS = [
    {"m": m, "n": n, "k": k, "type": type}
    for m, n, k, type in product(SIZES, SIZES, SIZES, ["f16", "f32", "s8"])
]


def groups(mistake_of, points=POINTS):
    results = []
    for point in points:
        mistake = mistake_of(**point)
        results.append(
            Result(
                id="gemm/mine/" + ",".join(f"{key}={value}" for key, value in point.items()),
                verdict="shader-fault" if mistake else "pass",
                expect=None,
                diagnosis=Diagnosis("", mistake=str(mistake)) if mistake else None,
                case={"kind": "gemm", **point},
            )
        )
    return failure_groups(results)


@pytest.mark.parametrize(
    ("fails", "rule"),
    [
        (lambda m, n, k, type: True, "at every point"),
        (lambda m, n, k, type: k > 16, "when K > 16"),
        (lambda m, n, k, type: n == 1, "when N < 7"),
        (lambda m, n, k, type: k == 24, "when K is 24"),
        (lambda m, n, k, type: k % 16, "when K mod 16 is not 0"),
        (lambda m, n, k, type: m != n, "when M != N"),
        (lambda m, n, k, type: type != "f32", "only with type = f16 or s8"),
        (
            lambda m, n, k, type: k % 2 and type == "s8",
            "when K mod 2 is not 0, only with type = s8",
        ),
        (lambda m, n, k, type: m % 16 or n % 16, "when M mod 16 is not 0 or N mod 16 is not 0"),
        (
            lambda m, n, k, type: k > 9 and (m % 16 or n % 16),
            "when K > 9 and (M mod 16 is not 0 or N mod 16 is not 0)",
        ),
    ],
)
def test_the_simplest_rule_is_found(fails, rule):
    [group] = groups(lambda **point: bool(fails(**point)))
    assert group.rule == f"fails {rule}"


def test_scattered_failures_get_no_rule():
    [group] = groups(lambda m, n, k, type: (m * 31 + n * 17 + k * 7) % 11 == 3)
    assert group.rule is None


def test_two_mistakes_get_a_rule_each():
    def mistake(m, n, k, type):
        return "one" if (m, type) == (7, "s8") else "other" if m > 9 and k > 24 and n < 9 else None

    assert [group.rule for group in groups(mistake)] == [
        "fails when M > 9 and N < 9 and K > 24",
        "fails when M is 7, only with type = s8",
    ][::-1]


@settings(max_examples=60)
@given(st.lists(st.booleans(), min_size=24, max_size=24).filter(any))
def test_a_rule_never_misstates_a_case(failed):
    points = list(product([3, 8, 9, 16], [1, 4, 6], "ab"))
    columns = dict(zip(("m", "k", "type"), zip(*points, strict=True), strict=True))
    # Random outcomes seldom have a rule, so also try those of the first few cases alone.
    for outcomes in (failed, [f and i < 6 for i, f in enumerate(failed)]):
        if any(outcomes) and (rule := find_rule(columns, outcomes)):
            for i, fails in enumerate(outcomes):
                meets = all(test.cases >> i & 1 for test in rule.required)
                excused = rule.unless and all(test.cases >> i & 1 for test in rule.unless)
                assert fails == (meets and not excused)
