"""Finds what is wrong with a decode function, by experiments on blocks that are made for them.

The experiments ask in turn whether the function depends on anything outside its block, whether it
reads the right bits, and in which field its arithmetic goes wrong. Each looks for a single fault.
So a cause is then tested: the fields that it blames are set to zero, and if values are still wrong,
the report says that this cause is not the whole story.
"""

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import Array
from coopcheck.decode.probing import dependence, rarity, response, surroundings
from coopcheck.decode.probing.oracle import Oracle, differs_noticeably
from coopcheck.decode.probing.smallest import smallest_failing
from coopcheck.decode.samples import Samples, ordinary_blocks, tolerance
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.numerics.formats.base import as_bytes
from coopcheck.numerics.formats.wording import values_named

FAILING_BASES, FRESH_BASES = 4, 10
PAIRS = 24
CONTROL_BLOCKS = 64
MORE_IS_WRONG = " Values are still wrong when {} zero, so look for a second fault too."


def explain(wrapped: WrappedCallback, samples: Samples, rng: RandomState) -> Diagnosis:
    """With no summary, if the device itself decodes every sample rightly."""
    format = wrapped.format
    actual = wrapped.decode_in_place(samples.blocks)
    wrong = samples.wrong(actual)
    failing = wrong.any(axis=1)
    if not failing.any():
        return Diagnosis("")
    # The clearest failures first: those in which many values are wrong.
    order = np.argsort(-wrong.sum(axis=1), kind="stable")[: failing.sum()]
    first = order[0]
    fresh = ordinary_blocks(format, rng, FRESH_BASES + 2)
    oracle = Oracle(wrapped, divmod(int(first), wrapped.width), fresh[-2:])

    remarks = [
        surroundings.outside_reads(oracle, np.append(samples.blocks[order[:1]], fresh[:2])),
        surroundings.position_rule(
            wrapped,
            samples.blocks[first],
            samples.expected[first],
            samples.tolerance[first],
            len(wrong),
        ),
    ]
    remarks.append(response.misplaced_values(oracle, fresh))

    # From here on, only failures that happen again among fixed neighbours and at one position.
    again = samples.wrong(oracle.shader(samples.blocks))
    if not again.any():
        said = [remark for remark in remarks if remark]
        return Diagnosis(" ".join(said) or "It depends on something outside its block.")
    fields, finding, found = _locate(oracle, samples.blocks, again, fresh[:-2], rng)

    block, index = _pairs(again, rng)[:, 0]
    involved = (found.due | found.seen)[:, index]
    example = smallest_failing(oracle, samples.blocks[[block]], int(index), involved)
    summary = " ".join(remark for remark in (finding, *remarks) if remark)
    return Diagnosis(summary, tuple(fields), example=example)


def _locate(
    oracle: Oracle, blocks: Array, wrong: Array, fresh: Array, rng: RandomState
) -> tuple[list[str], str, dependence.Dependence]:
    format, wrong_values = oracle.format, wrong.any(axis=0)
    pair_blocks, pair_indices = _pairs(wrong, rng)
    found = dependence.measure(
        oracle, np.append(blocks[pair_blocks[:FAILING_BASES]], fresh), wrong_values
    )
    where = values_named(format, wrong_values)
    condition = rarity.scale_condition(format, blocks, wrong.any(axis=1))
    condition = condition or rarity.bit_condition(format, blocks, wrong, found.due)
    when = f" {condition[1]}" if condition else ""

    fails_when_fresh = (
        differs_noticeably(oracle.reference(fresh)[0], oracle.shader(fresh)).mean() > 0.1
    )
    if fails_when_fresh and (fields := response.swapped_fields(oracle, fresh)):
        return fields, f"{where}: {' and '.join(fields)} are taken for each other.", found
    if fields := dependence.faulty_fields(format, found, wrong_values):
        clearest = dependence.in_one_term(oracle, fresh, wrong_values, fields, found) or found
        text = dependence.describe(format, clearest, fields) + when
        if _fails_without(oracle, dependence.involved_fields(format, clearest, fields), rng):
            text += MORE_IS_WRONG.format("all those bits are")
        return fields, text, found
    if condition:
        return [condition[0]], f"{where}: {condition[0]} is decoded wrongly.{when}", found
    if verdict := response.faulty_field(oracle, blocks[pair_blocks], pair_indices, rng):
        name, how = verdict
        text = f"{where}: the right bits are read, but {name} {how}."
        # A wrong factor has no effect on a zero. A wrong offset or table entry does.
        if response.is_factor(how) and _fails_without(oracle, [name], rng):
            text += MORE_IS_WRONG.format(f"{name} is")
        return [name], text, found
    return [], f"{where}: wrong, for no reason that a single field explains.", found


def _fails_without(oracle: Oracle, fields: list[str], rng: RandomState) -> bool:
    """Whether ordinary blocks still decode wrongly when these fields of theirs are zero."""
    blocks = ordinary_blocks(oracle.format, rng, CONTROL_BLOCKS).copy()
    allowed = tolerance(oracle.reference(blocks)[0], exact=False)
    for name in fields:
        as_bytes(blocks)[:, oracle.format.byte_range(name)] = 0
    expected, usable = oracle.reference(blocks)
    wrong = Samples(blocks, expected, allowed).wrong(oracle.shader(blocks))
    return bool(wrong[usable].any())


def _pairs(wrong: Array, rng: RandomState) -> Array:
    """Some failing (blocks, value indices), as two rows."""
    flat = np.flatnonzero(wrong)
    return np.array(np.divmod(flat[rng.randint(len(flat), size=PAIRS)], wrong.shape[1]))
