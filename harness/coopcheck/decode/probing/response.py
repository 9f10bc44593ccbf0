"""For a callback that reads the right bits: in which field does its arithmetic go wrong?

With one float scale left nonzero, a value is a product with a factor for each field. Varying a
field that is handled rightly keeps the shader in proportion to the reference; the faulty one does
not.
"""

from collections import Counter
from itertools import combinations

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import Array
from coopcheck.decode.probing.oracle import NOTICEABLE, Oracle, differs_noticeably
from coopcheck.decode.samples import ordinary_blocks
from coopcheck.numerics.formats.base import as_bytes

VARIATIONS = 24


def swapped_fields(oracle: Oracle, blocks: Array) -> list[str]:
    """Two fields of one size that the shader takes for each other."""
    format, actual = oracle.format, oracle.shader(blocks)
    for pair in combinations(format.fields, 2):
        first, second = map(format.byte_range, pair)
        if format.block[pair[0]].itemsize == format.block[pair[1]].itemsize:
            swapped, raw = blocks.copy(), as_bytes(blocks)
            as_bytes(swapped)[:, first], as_bytes(swapped)[:, second] = (
                raw[:, second],
                raw[:, first],
            )
            if differs_noticeably(oracle.reference(swapped)[0], actual).mean() < 0.02:
                return list(pair)
    return []


def misplaced_values(oracle: Oracle, blocks: Array) -> str | None:
    """Says so if each wrong value is the right value of another index."""
    expected, actual = oracle.reference(blocks)[0], oracle.shader(blocks)
    equals = ~differs_noticeably(actual[:, :, None], expected[:, None, :]).any(axis=0)
    wrong = np.flatnonzero(~equals.diagonal())  # equals is (shader's index, reference's index)
    if not wrong.size or not equals.any(axis=1).all():
        return None
    if equals[:, 0].all() and oracle.wrapped.is_given_coordinates:
        return "Every index returns value 0: is it the wrong axis of coordInBlock?"
    return f"The values are misplaced: index {wrong[0]} returns value {equals[wrong[0]].argmax()}."


def faulty_field(
    oracle: Oracle, blocks: Array, indices: Array, rng: RandomState
) -> tuple[str, str] | None:
    """The field and what is wrong with it, by a vote of failing (block, value index) pairs."""
    format = oracle.format
    donors = ordinary_blocks(format, rng, VARIATIONS)
    votes: Counter[tuple[str, str]] = Counter()
    for scale in format.scale_fields or ("",):
        zeroed = [name for name in format.scale_fields if name != scale]
        varied = [name for name in format.fields if name not in zeroed]
        probes = np.tile(blocks[:, None, None], (1, len(varied), VARIATIONS + 1))
        for place, name in enumerate(varied):
            probes[name][:, place, 1:] = donors[name]
        for name in zeroed:
            probes[name] = 0
        (expected, usable), actual = oracle.reference(probes), oracle.shader(probes)

        for pair, index in enumerate(indices):
            due, got = (np.where(usable[pair], a[pair, :, :, index], 0) for a in (expected, actual))
            if differs_noticeably(due[0, 0], got[0, 0]) and np.isfinite(got).all():
                responses = {name: (due[at], got[at]) for at, name in enumerate(varied)}
                votes[_judge(responses, scale, oracle)] += 1

    if not votes:
        return None
    by_field = Counter(name for name, _ in votes.elements()).most_common(1)[0][0]
    how, count = next((how, n) for (name, how), n in votes.most_common() if name == by_field)
    return by_field, how if count > votes.total() / 2 else "is decoded wrongly"


def is_factor(how: str) -> bool:
    """Whether this answer of `faulty_field` says that the field has a wrong weight."""
    return " times " in how


def _judge(
    responses: dict[str, tuple[Array, Array]], scale: str, oracle: Oracle
) -> tuple[str, str]:
    bent = {name: pair for name, pair in responses.items() if not _in_proportion(*pair)}
    if not bent:
        name = scale or next(iter(responses))
        due, got = responses[name]
        factor = f"{got[0] / due[0]:.3g} times what it should be" if due[0] else "wrong"
        return name, f"contributes a term that is {factor}"

    # Where several fields make up one number, a sound one still moves it by the right amount.
    slopes = {name: _slope(*pair) for name, pair in bent.items()}
    irregular = [name for name, slope in slopes.items() if slope is None]
    misweighted = [name for name, slope in slopes.items() if slope and abs(slope - 1) > 0.05]
    name = max(irregular or misweighted or bent, key=lambda n: oracle.format.block[n].itemsize)
    if irregular:
        return name, "is decoded wrongly"
    if misweighted:
        return name, f"has {slopes[name]:.2g} times the effect that it should have"
    return name, "is decoded with a wrong offset"


def _in_proportion(due: Array, got: Array) -> bool:
    largest = np.argmax(np.abs(due) + np.abs(got))
    left, right = got * due[largest], due * got[largest]
    slack = NOTICEABLE * (np.abs(left) + np.abs(right))
    return bool(
        (np.abs(left - right) <= slack + 2.0**-23 * (abs(due[largest]) + abs(got[largest]))).all()
    )


def _slope(due: Array, got: Array) -> float | None:
    """Of the straight line through all the points, if there is one."""
    low, high = np.argmin(due), np.argmax(due)
    if due[low] == due[high]:
        return None
    slope = float((got[high] - got[low]) / (due[high] - due[low]))
    off_line = np.abs(got - got[low] - slope * (due - due[low]))
    return slope if (off_line <= NOTICEABLE * np.abs(got).max()).all() else None
