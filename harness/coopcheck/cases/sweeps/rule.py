"""Finds the simplest condition on a sweep's keys that holds for its failures and nothing else.

A test is a statement about a case, such as "K > 64" or "M mod 16 is not 0". It is stored with the
set of the cases that meet it, as the bits of an integer, and with a cost that is higher the less
likely it is as an explanation. The search keeps the tests that every failure meets. It then looks
for the cheapest few of them that together exclude every case that passed.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import and_
from typing import Any

from coopcheck.model.kind import spelt
from coopcheck.numerics.mistakes.wording import listed

MODULI = (2, 3, 4, 8, 16, 32, 64, 128, 256)
MAX_TESTS = 4
MAX_LISTED = 4  # values in one test
MAX_CANDIDATES = 24
SIZES = ("m", "n", "k")

Columns = Mapping[str, Sequence[Any]]  # each key's value in each case
Cases = int  # a set of them, as bits


@dataclass(frozen=True)
class Test:
    cases: Cases
    cost: float
    text: str
    opposite: str
    key: str = ""  # with `values`, where it picks variants and not sizes
    values: tuple[Hashable, ...] = ()


@dataclass(frozen=True)
class FailureCondition:
    """A case fails if it meets all of `required`, unless it also meets all of `unless`."""

    required: tuple[Test, ...]
    unless: tuple[Test, ...] = ()

    @property
    def cost(self) -> float:
        cost = sum(test.cost for test in (*self.required, *self.unless))
        return cost + 0.1 if self.unless else cost


def find_rule(columns: Columns, failed: Sequence[bool]) -> FailureCondition | None:
    failures, everything = _cases(failed), 2 ** len(failed) - 1
    if failures == everything:
        return FailureCondition(())
    tests = _candidates(columns, failures, everything)
    rules = [FailureCondition(chosen) for chosen in _sufficient(tests, everything & ~failures)]
    if min((rule.cost for rule in rules), default=2) > 1.9:  # an "or" takes two tests at least
        for required in (
            c for n in range(3) for c in combinations(tests[: MAX_CANDIDATES // 2], n)
        ):
            passes = reduce(and_, (test.cases for test in required), everything) & ~failures
            if passes:
                others = _candidates(columns, passes, everything)
                rules += [
                    FailureCondition(required, c)
                    for c in _sufficient(others, failures, MAX_TESTS - 1)
                ]
    return min(rules, key=lambda rule: rule.cost, default=None)


def _sufficient(
    tests: Sequence[Test], unwanted: Cases, most: int = MAX_TESTS
) -> Iterator[tuple[Test, ...]]:
    """Yields the small sets of tests that together exclude all the unwanted cases."""
    if reduce(and_, (test.cases for test in tests), unwanted):
        return
    smallest = most
    for count in range(1, most + 1):
        for chosen in combinations(tests, count) if count <= smallest + 1 else ():
            if not reduce(and_, (test.cases for test in chosen), unwanted):
                smallest = min(smallest, count)
                yield chosen


def _candidates(columns: Columns, wanted: Cases, everything: Cases) -> list[Test]:
    """Returns the cheapest tests that all the wanted cases meet, and that exclude some case."""
    cheapest: dict[Cases, Test] = {}
    tests = [test for key, column in columns.items() for test in _tests(key, column, wanted)]
    tests += _comparisons(columns)
    for test in sorted(tests, key=lambda test: test.cost):
        if test.cases != everything and test.cases & wanted == wanted:
            cheapest.setdefault(test.cases, test)
    kept = list(cheapest.values())[:MAX_CANDIDATES]
    return [test for test in tests if any(test is each for each in kept)]  # in the keys' order


def _tests(key: str, column: Sequence[Any], wanted: Cases) -> Iterator[Test]:
    name = key.upper() if key in SIZES else key
    met = dict.fromkeys(
        v
        for v, bit in zip(column, reversed(f"{wanted:0{len(column)}b}"), strict=True)
        if bit == "1"
    )
    others = [value for value in dict.fromkeys(column) if value not in met]
    is_numeric = all(type(value) in (int, float) for value in (*met, *others))
    if not others:
        return
    if not is_numeric:
        is_in, is_out = _among(name, list(met), others)
        cost = 0.9 + 0.01 * len(met)
        yield Test(_cases([v in met for v in column]), cost, is_in, is_out, key, tuple(met))
        return

    if (count := min(len(met), len(others))) <= MAX_LISTED:
        texts = _among(name, sorted(met), sorted(others))
        yield Test(_cases([v in met for v in column]), 0.4 + 0.65 * count, *texts)
    if below := [value for value in others if value < min(met)]:
        edge = max(below)
        yield Test(_cases([v > edge for v in column]), 1, f"{name} > {edge}", f"{name} <= {edge}")
    if above := [value for value in others if value > max(met)]:
        edge = min(above)
        yield Test(_cases([v < edge for v in column]), 1, f"{name} < {edge}", f"{name} >= {edge}")
    # One value is no pattern.
    for modulus in MODULI if len(met) > 1 and all(type(v) is int for v in met) else ():
        residues = {value % modulus for value in met}
        absent = sorted({value % modulus for value in others} - residues)
        if 0 not in residues and absent == [0]:
            shown, count = _among(f"{name} mod {modulus}", [], [0]), 1
        elif absent and (count := len(residues)) <= min(MAX_LISTED, len(met) - 1):
            shown = _among(f"{name} mod {modulus}", sorted(residues), [])
        else:
            continue
        cases = _cases([value % modulus in residues for value in column])
        # Whether a size is a whole number of tiles is the likeliest question of all.
        is_about_tiles = modulus != 3 and (residues == {0} or absent == [0])
        cost = 0.95 if is_about_tiles else 1 + 0.1 * count
        if modulus == 3:
            cost += 0.2
        yield Test(cases, cost + 0.0001 * modulus, *shown)


def _comparisons(columns: Columns) -> Iterator[Test]:
    for first, second in combinations([key for key in SIZES if key in columns], 2):
        x, y = first.upper(), second.upper()
        signs = [(a > b) - (a < b) for a, b in zip(columns[first], columns[second], strict=True)]
        for sign, text, opposite in ((0, "=", "!="), (1, ">", "<="), (-1, "<", ">=")):
            texts = f"{x} {text} {y}", f"{x} {opposite} {y}"
            yield Test(_cases([s == sign for s in signs]), 1.4, *texts)
            yield Test(_cases([s != sign for s in signs]), 1.4, texts[1], texts[0])


def _among(name: str, met: Sequence[object], others: Sequence[object]) -> tuple[str, str]:
    """Words a test and its opposite, by listing whichever set of values is shorter."""
    if met and (len(met) <= len(others) or not others):
        values = listed([spelt(value) for value in met], "or")
        return f"{name} is {values}", f"{name} is not {values}"
    return _among(name, others, [])[::-1]


def _cases(flags: Sequence[bool]) -> Cases:
    return int("".join("1" if flag else "0" for flag in reversed(flags)), 2)
