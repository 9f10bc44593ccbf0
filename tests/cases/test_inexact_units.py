"""A matrix unit that is off in the last bits of small integers, as AMD's RDNA3 is."""

import numpy as np
import pytest
from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS
from coopcheck.base.workers.pool import run_task
from coopcheck.engines.vulkan.session import open_session
from coopcheck.runner.pipeline import check
from tests.support import make_case, with_tests_importable

SIZES = {"m": 19, "n": 24, "k": 40}
CASES = {
    "f32": make_case("gemm", kernel="khr", **SIZES),
    "f16": make_case("gemm", kernel="khr", accumulator="f16", **SIZES),
    "scaled": make_case("gemm", kernel="khr", alpha=0.25, beta=-2, **SIZES),
    "quantized": make_case("decode", format="q8_0", m=8, n=8, k=64),
}


class InexactUnit:
    """lavapipe, whose matrix jobs come out two steps of f32 low. f16 hides that, except at 0."""

    def __init__(self, session, accumulator, drops_a_term):
        self.info, self.compile, self._session = session.info, session.compile, session
        self._component, self._drops_a_term = COMPONENTS[accumulator], drops_a_term

    def run(self, dispatch, label):
        if label.startswith("software"):
            return self._session.run(dispatch, label)
        if self._drops_a_term:
            a, b, c = dispatch.buffers
            right = np.frombuffer(b, np.float16).copy()
            right[np.nanargmin(np.abs(right))] = 0
            dispatch = replace(dispatch, buffers=(a, right.tobytes(), c))
        sums = np.frombuffer(self._session.run(dispatch, label), self._component.dtype).copy()
        is_written = sums.view(self._component.bits) != self._component.sentinel
        wide = sums[is_written].astype(np.float32)
        sums[is_written] = wide - 2 * np.spacing(np.maximum(np.abs(wide), np.float32(1)))
        return sums.tobytes()

    run_afresh = run


def check_on_inexact_unit(announce, setup):
    session = open_session(setup, announce)
    return {
        (name, drops): check(
            case, 0, InexactUnit(session, "f16" if name == "f16" else "f32", drops)
        )
        for name, case in CASES.items()
        for drops in (False, True)
    }


@pytest.fixture(scope="module")
def results(lavapipe):
    launch = with_tests_importable(lavapipe.launch)
    return run_task(check_on_inexact_unit, lavapipe.setup, launch, 120)


def test_it_is_noted_and_a_dropped_term_still_shows(results):
    for name in CASES:
        result = results[name, False]
        assert result.verdict == ("software-only" if name == "quantized" else "pass"), name
        assert [(each.rule, each.level) for each in result.findings] == [
            ("inexact-matrix-unit", "note")
        ], name
    for name in CASES:
        assert results[name, True].verdict == "driver-fault", f"{name}: a dropped term must show"
