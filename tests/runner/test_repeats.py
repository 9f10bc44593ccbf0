"""Which findings of a sweep are repeated."""

import pytest

from coopcheck.runner.runner import Runner
from tests.reports.runs import wrong
from tests.support import make_case


@pytest.mark.parametrize(
    ("bits", "verdicts"), [("same", ["shader-fault"] * 3), ("other", ["flaky"] * 8)]
)
def test_a_few_stand_for_their_sweep_only_if_they_repeat(bits, verdicts):
    class Repeating(Runner):
        def run(self, cases, alone=False, fresh=False):
            yield from (wrong(case.id, output_hashes={"software": bits}) for case in cases)

    cases = [make_case("gemm", f"gemm/a/m={m}", m=m, n=1, k=1) for m in range(1, 9)]
    first = {case.id: wrong(case.id, output_hashes={"software": "same"}) for case in cases}
    assert [result.verdict for result in Repeating(None).confirm(cases, first)] == verdicts
