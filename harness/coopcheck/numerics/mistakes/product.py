"""Explains a wrong matrix product by trying each family of mistakes, the simplest first."""

from collections.abc import Sequence

import numpy as np

from coopcheck.model.jobs import Cause, Job, Observation
from coopcheck.numerics.mistakes import edges, storage, sums, terms
from coopcheck.numerics.mistakes.wrong_output import Reading, WrongOutput

FAMILIES = (edges.explain, storage.explain, sums.explain, terms.explain)


def explain_product(
    right: Reading, exact: bool, job: Job, observations: Sequence[Observation]
) -> Cause | None:
    with np.errstate(all="ignore"):  # wrong outputs are full of NaNs and infinities
        observed = WrongOutput(right, exact, job, observations)
        if not (observed.wrong.any() or observed.outside.size):
            return None
        return next((cause for explain in FAMILIES for cause in explain(observed)), None)
