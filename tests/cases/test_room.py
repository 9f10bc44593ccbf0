"""A case that is too large for the device is skipped before its data is drawn."""

import tracemalloc
from types import SimpleNamespace

import pytest

from coopcheck.runner.pipeline import check
from tests.support import make_case

TOO_LARGE = [
    make_case("gemm", m=8192, n=8192, k=16),
    make_case("tuned", m=8192, n=8192, k=32, kernel="plain", tile=(64, 64, 32), part=(8, 8)),
    make_case("decode", m=8192, k=8192),
    make_case("decode", m=8192, n=8192, k=256),
    make_case("spmm", m=8192, n=8192, k=8, entries=4),
]


@pytest.mark.parametrize("case", TOO_LARGE, ids=lambda case: case.parameters.kind)
def test_it_takes_no_memory(case, lavapipe):
    tracemalloc.start()
    try:
        result = check(case, 0, SimpleNamespace(info=lavapipe.setup.info))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.verdict == "skip"
    assert "maxStorageBufferRange" in result.missing[0].reason
    assert peak < 2**26
