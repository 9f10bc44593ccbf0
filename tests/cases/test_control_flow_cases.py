"""Two faults of lavapipe that only the interpreter can tell from a shader's own."""

import pytest

from coopcheck.loading.cases import load_cases
from tests.support import run_one

FAULTS = ["ops/reused-operands/8-rows/optimised=true,n=8", "ops/divergent/barrier/some-subgroups"]


@pytest.mark.parametrize("case_id", FAULTS)
def test_the_driver_is_blamed_and_the_shader_is_not(case_id, lavapipe):
    [case] = [each for each in load_cases(patterns=[case_id]) if each.id == case_id]
    result = run_one(case, lavapipe)
    assert {"interpreter", "hardware"} <= {*result.paths}
    assert not result.findings  # a known fault is not located
    has_the_faults = lavapipe.setup.info.driver_version == "26.2.3"
    assert result.verdict == "driver-fault" or (result.verdict == "pass" and not has_the_faults)
    assert result.as_expected
