"""Mistakes in which terms along K are dropped or doubled. The errors reveal which ones."""

from collections.abc import Iterator
from dataclasses import replace
from math import isqrt

import numpy as np

from coopcheck.base.components import Array
from coopcheck.model.jobs import Cause
from coopcheck.numerics.mistakes.wording import is_partial_tile, members
from coopcheck.numerics.mistakes.wrong_output import WrongOutput

FEWEST_ELEMENTS = 2  # one alone would fit some term by chance
SEARCHED_ELEMENTS = 64
MAX_SOLVED_K = 1024
TRIED = 4  # of the guesses of each form


def explain(observed: WrongOutput) -> Iterator[Cause]:
    if (
        observed.unwritten.any()
        or observed.wrong.sum() < FEWEST_ELEMENTS
        or not observed.right.arithmetic.alpha
    ):
        return
    terms, errors, slack = _equations(observed)
    if not np.isfinite(errors).all():
        return
    for weights in (*_runs(terms, errors, slack), *_solved(terms, errors)):
        if observed.fits(replace(observed.right, weights=weights)):
            yield _cause(weights)


def _equations(observed: WrongOutput) -> tuple[Array, Array, Array]:
    """The real part's terms of some elements, as (element, k); their errors; their bounds."""
    right, seen = observed.right, observed.observations[-1]
    batch = observed.wrong.any(axis=(1, 2, 3)).argmax()
    wanted = 2 * min(right.a.columns, MAX_SOLVED_K) + SEARCHED_ELEMENTS
    height = min(right.c.rows, max(isqrt(wanted) + 1, wanted // right.c.columns + 1))
    block = (
        np.array([batch]),
        np.arange(height),
        np.arange(min(right.c.columns, wanted // height + 1)),
    )
    a, b, _ = observed.inputs(right, seen, block)
    terms = np.einsum("ikp,kjp,p->ijk", a[0], b[0], np.array([1, -1])[: right.a.parts])
    due, slack = (each[0, ..., 0].ravel() for each in observed.predict(right, seen, block))
    errors = observed.actual[np.ix_(*block)][0, ..., 0].ravel() - due
    if right.c.component.name == "u32":  # a sum that fell below zero has wrapped
        errors = (errors + 2**31) % 2**32 - 2**31
    return right.arithmetic.alpha * terms.reshape(len(errors), -1), errors, 2 * slack


def _runs(terms: Array, errors: Array, slack: Array) -> Iterator[Array]:
    """The last terms, the first ones, or any one: these need no more than two elements."""
    some = slice(None, None, max(1, len(errors) // SEARCHED_ELEMENTS))
    terms, errors, slack = terms[some], errors[some, None], slack[some, None]
    position = np.arange(terms.shape[1])
    for sums, counted, is_within in (
        (np.cumsum(terms[:, ::-1], axis=1), position[::-1], np.less_equal),
        (np.cumsum(terms, axis=1), position, np.less_equal),
        (terms, position, np.equal),
    ):
        for sign in (-1, 1):
            misfit = np.abs(errors - sign * sums)
            fitting = np.flatnonzero((misfit <= slack).all(axis=0))
            for i in fitting[misfit.sum(axis=0)[fitting].argsort(kind="stable")][:TRIED]:
                yield 1.0 + sign * is_within(counted, i)


def _solved(terms: Array, errors: Array) -> Iterator[Array]:
    """Any pattern, given more equations than unknowns."""
    if terms.shape[1] <= MAX_SOLVED_K and len(errors) >= terms.shape[1] + FEWEST_ELEMENTS:
        weights = 1 + np.rint(np.linalg.lstsq(terms, errors)[0])
        if np.isin(weights, (0, 1, 2)).all() and (weights != 1).any():
            yield weights


def _cause(weights: Array) -> Cause:
    dropped, doubled = weights == 0, weights == 2
    if dropped.all():
        return Cause("terms-dropped", "every term of K is dropped: the product is zero")
    found = {"dropped": dropped, "doubled": doubled}
    text = "; ".join(
        f"{members('term', mask)} of K = {len(mask)} {'is' if mask.sum() == 1 else 'are'} {verb}"
        for verb, mask in found.items()
        if mask.any()
    )
    if not doubled.any() and is_partial_tile(dropped):
        text += ": the last, partial tile or unrolled step is lost"
    return Cause("terms-dropped" if dropped.any() else "terms-doubled", text)
