"""What ran and what was compared, and the verdict if nothing is wrong."""

from math import prod

import numpy as np
from msgspec.structs import replace

from harness.base.verdict import PathName, Verdict
from harness.check.blame import Diagnosis
from harness.check.evidence import sight
from harness.check.hearing import Hearing, Trial
from harness.check.result import Coverage, Result, short_hash
from harness.check.scoring import Score

NOT_COMPARED = (
    "The interpreter found nothing. With no reference and no device, nothing was compared."
)


def tally(result: Result, hearing: Hearing, scored: Score) -> Result:
    plan, trials = hearing.plan, hearing.trials
    # These two are extra. A refusal of the interpreter is a warning.
    extra = (PathName.PER_ELEMENT, PathName.INTERPRETER)
    is_whole = all(each.path in extra for each in result.missing)
    numpy = [PathName.NUMPY] * any(output.source for output in plan.outputs)
    hashes: dict[tuple[bytes, ...], str] = {}
    for trial in trials:
        if (buffers := tuple(map(trial.bytes_of, plan.outputs))) not in hashes:
            hashes[buffers] = short_hash(*buffers)
    elements = _elements(hearing)
    return replace(
        result,
        verdict=Verdict.PASS if is_whole else Verdict.SOFTWARE_ONLY,
        paths=tuple(dict.fromkeys([*numpy, *(trial.job.path for trial in trials)])),
        jobs=tuple(trial.label for trial in trials),
        elements=elements,
        diagnosis=None if elements or is_whole else Diagnosis(NOT_COMPARED),
        watched=tuple(sight(plan, plan.watch, scored.sheets[0].by_label)),
        workgroups=_coverage(trials),
        inputs_hash=short_hash(*hearing.buffers[: len(plan.inputs)]),
        spirv_hashes={t.label: short_hash(t.dispatch.spirv) for t in trials if not t.is_twin},
        output_hashes={t.label: hashes[tuple(map(t.bytes_of, plan.outputs))] for t in trials},
    )


def _elements(hearing: Hearing) -> int:
    """Those that were compared with something."""
    count, trials = 0, hearing.trials
    for output in hearing.plan.outputs:
        if output.source and any(trial.outcome.sampled is None for trial in trials):
            count += output.elements
            continue
        for trial in (t for t in trials if t.is_interpreted):
            if output.source or hearing.witnesses_of(trial):
                stores = trial.outcome.written.get(trial.index_of(output), ())
                count += sum(int(np.isfinite(written.bounds).sum()) for written in stores)
                break
    return count


def _coverage(trials: list[Trial]) -> Coverage | None:
    interpreted = [trial for trial in trials if trial.is_interpreted]
    if not interpreted:
        return None
    total = sum(prod(trial.dispatch.groups) for trial in interpreted)
    ran = sum(trial.outcome.sampled or prod(trial.dispatch.groups) for trial in interpreted)
    stores = (w for trial in interpreted for each in trial.outcome.written.values() for w in each)
    return Coverage(ran, total, sum(int(np.isinf(written.bounds).sum()) for written in stores))
