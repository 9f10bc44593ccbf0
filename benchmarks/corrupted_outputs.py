"""Corrupts the recorded outputs of a capture, and counts the corruptions that are then caught.

    python benchmarks/corrupted_outputs.py CAPTURE...

One dispatch is taken for each shader and size. Each corruption is made alone, and the dispatch is
then judged as `coopcheck run --device interpreter` would judge it.

A corruption *exceeds rounding* if it moves an element by more than ten times the largest distance
between the real device and the interpreter in that buffer, and by more than four steps of its type.
That does not use the allowance which is being measured.
"""

import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from coopcheck.base.components import COMPONENTS
from coopcheck.capture.kind import captured_cases
from coopcheck.checking import interpretation
from coopcheck.checking.bounds import scalars_at
from coopcheck.checking.collect import collect
from coopcheck.checking.expected_error import allowance
from coopcheck.engines.vulkan.session import open_session
from coopcheck.engines.vulkan.survey import choose, find_targets
from coopcheck.model.options import CheckOptions
from coopcheck.model.verdict import CLEAN
from coopcheck.runner import pipeline

TILE = 16
BLOCK_BYTES = 512  # 256 terms in f16


def one_element_wrong(values, generator):
    wrong = values.copy()
    wrong[generator.integers(len(values))] = generator.choice(values)
    return wrong


def one_tile_transposed(values, generator):
    """A buffer's shape is not known, so a tile is 256 stored elements in a row."""
    wrong = values.copy()
    if tiles := len(values) // TILE**2:
        tile = wrong[generator.integers(tiles) * TILE**2 :][: TILE**2]
        tile[:] = tile.reshape(TILE, TILE).T.ravel()
    return wrong


def five_percent_too_large(values, generator):
    return (values.astype(float) * 1.05).astype(values.dtype)


def one_block_dropped(reference, index, written, generator):
    """What the interpreter stores if a block that the dispatch reads holds zeros."""
    reads = [
        (buffer, start, end)
        for buffer, accesses in reference.outcome.accesses.items()
        for start, end, _ in accesses.reads
        if end - start >= BLOCK_BYTES
    ]
    if not reads:
        return None
    buffer, start, end = reads[generator.integers(len(reads))]
    start += generator.integers((end - start) // BLOCK_BYTES) * BLOCK_BYTES
    buffers = list(reference.dispatch.buffers)
    edited = bytearray(buffers[buffer])
    edited[start : start + BLOCK_BYTES] = bytes(BLOCK_BYTES)
    buffers[buffer] = bytes(edited)
    dispatch = msgspec.structs.replace(reference.dispatch, buffers=tuple(buffers))
    return scalars_at(interpretation.again(reference, dispatch).outcome.buffers[index], written)


def with_values(plan, index, written, values):
    """The plan, as if the device had stored these values."""
    outcome = plan.recording.outcome
    data = np.frombuffer(outcome.buffers[index], np.uint8).copy()
    data[written.offsets[:, None] + np.arange(values.itemsize)] = values[:, None].view(np.uint8)
    outcome = replace(outcome, buffers={**outcome.buffers, index: data.tobytes()})
    return replace(plan, recording=replace(plan.recording, outcome=outcome))


def exceeds_rounding(wrong, actual, written):
    component = COMPONENTS[written.type]
    if not component.is_float:
        return bool((wrong != actual).any())
    actual = actual.astype(float)
    rounding = np.nanmax(np.abs(actual - written.values), initial=0)
    steps = 4 * float(component.limits.eps) * np.abs(actual)
    return bool((np.abs(wrong.astype(float) - actual) > np.fmax(10 * rounding, steps)).any())


def trials_of(case, setup):
    """Returns the share of its allowance that the device used, and the result of each trial."""
    np.seterr(all="ignore")
    session = open_session(setup, lambda *phase: None)
    generator = np.random.default_rng(case.parameters.dispatch)
    options = CheckOptions(logs_accesses=True, localise=False)
    checked = pipeline.examine(case, 0, session, options)
    reference = next((each for each in checked.executions if each.is_interpreted), None)
    if checked.result.evidence.is_wrong or not (reference and reference.outcome.written):
        return 0, []
    stores = [(i, each) for i, own in reference.outcome.written.items() for each in own]
    index, written = max(stores, key=lambda pair: len(pair[1]))
    actual = scalars_at(checked.plan.recording.outcome.buffers[index], written)
    corruptions = {
        each.__name__: each(actual, generator)
        for each in (one_element_wrong, one_tile_transposed, five_percent_too_large)
    }
    corruptions[one_block_dropped.__name__] = one_block_dropped(
        reference, index, written, generator
    )

    context, trials = pipeline.context_for(case, 0, session, options), []
    for name, wrong in corruptions.items():
        if wrong is not None and exceeds_rounding(wrong, actual, written):
            plan = with_values(checked.plan, index, written, wrong)
            collected, decision = collect(plan, context, case.id)
            trials.append((name, collected.evidence.is_wrong and decision.verdict not in CLEAN))
    used = np.abs(actual.astype(float) - written.values) / allowance(written)
    return float(np.nanmax(used, initial=0, where=written.bounds > 0)), trials


def main():
    setup = choose(find_targets(print, selector="interpreter"), "interpreter").setup
    for folder in map(Path, sys.argv[1:]):
        entries = ((case.parameters.entry, case) for case in captured_cases(folder))
        kept = (pair for pair in entries if pair[0].record and not pair[0].is_dropped)
        cases = list({(entry.pipeline, entry.size): case for entry, case in kept}.values())
        made, caught, used = Counter(), Counter(), {}
        with ProcessPoolExecutor(min(8, os.cpu_count())) as pool:
            outcomes = pool.map(trials_of, cases, [setup] * len(cases))
            for case, (share, trials) in zip(cases, outcomes, strict=True):
                used[case.id] = share
                for name, is_caught in trials:
                    made[name] += 1
                    caught[name] += is_caught
                    if not is_caught:
                        print(f"  missed: {name} in {case.id}", flush=True)
        print(f"{folder}: {caught.total()} of {made.total()} caught in {len(cases)} dispatches")
        for name, count in made.items():
            print(f"  {name}: {caught[name]} of {count}")
        for case_id in sorted(used, key=used.get)[-3:]:
            print(f"  the device uses {used[case_id]:.0%} of its allowance in {case_id}")


if __name__ == "__main__":
    main()
