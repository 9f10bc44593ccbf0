"""Which bytes a dispatch reads and writes, and what it does with bytes that nothing has written."""

import numpy as np
import pytest
from msgspec.structs import replace

from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.shader import module_of
from tests.engines.interpreter.support import FIRST_LINE, X, only_written

UNWRITTEN = {0: np.array([[72, 80], [64, 76], [400, 402]])}  # x[16] to x[19], and half of x[100]


def lines_of(dispatch, rows):
    module, entry = module_of(dispatch)
    lines = {each.number: each.place.line - FIRST_LINE for each in module.code(entry)}
    return [(start, end, lines[site]) for start, end, site in rows.tolist()]


def test_accesses_are_exact_to_the_byte(dispatch_of):
    body = """float v = x[i + 10];
        if (l < 2) v += x[200 + 2 * l];
        if (l == 0) y[gl_WorkGroupID.x + 1] = v + x[300];"""
    dispatch = dispatch_of(body, groups=(3, 1, 1))
    accesses = Interpreter(logs_accesses=True).run(dispatch).accesses
    reads = [(40, 424, 0), (800, 804, 1), (808, 812, 1), (1200, 1204, 2)]
    assert lines_of(dispatch, accesses[0].reads) == reads
    assert lines_of(dispatch, accesses[1].writes) == [(4, 16, 2)]
    assert accesses[0].writes.shape == accesses[1].reads.shape == (0, 3)
    assert not Interpreter().run(dispatch).accesses


def test_an_atomic_reads_and_writes_and_stays_apart(dispatch_of):
    body = """atomicAdd(u[1], 1);
        if (i == 0) u[2] = u[0];"""
    dispatch = dispatch_of(body, groups=(2, 1, 1))
    accesses = Interpreter(logs_accesses=True).run(dispatch).accesses
    assert lines_of(dispatch, accesses[1].reads) == [(0, 4, 1), (4, 8, 0)]
    assert lines_of(dispatch, accesses[1].writes) == [(4, 8, 0), (8, 12, 1)]


@pytest.mark.parametrize(
    ("body", "use"),
    [
        ("y[i] = x[i] * 2;", "an output"),
        ("y[i] = -x[i];", "an output"),
        ("u[i] = floatBitsToUint(x[i]) + 1;", "an output"),
        ("if (x[i] > 0) y[i] = 1;", "a branch"),
        ("y[i] = x[floatBitsToUint(x[i]) % 8];", "an address"),
    ],
)
def test_using_unwritten_bytes_is_found(body, use, dispatch_of):
    [found] = Interpreter(unwritten=UNWRITTEN).run(dispatch_of(body)).findings
    assert found.rule == "unwritten-read" and "byte 64 " in found.message and use in found.message


@pytest.mark.parametrize(
    ("body", "copies"),
    [
        ("y[i] = x[i];", [[64, 80]]),
        ("s[l] = x[l]; barrier(); u[l] = floatBitsToUint(s[31 - l]);", [[48, 64]]),
        ("float v = x[i]; y[i] = l < 16 ? 2 * v : 0;", []),
        ("y[i] = x[100] * 2;", []),
    ],
)
def test_copying_or_discarding_them_is_not(body, copies, dispatch_of):
    engine = Interpreter(unwritten=UNWRITTEN, logs_accesses=True)
    outcome = engine.run(dispatch_of(body, "shared float s[32];"))
    assert not outcome.findings and outcome.accesses[1].unwritten.tolist() == copies


def test_a_store_makes_bytes_written(dispatch_of):
    written = only_written(dispatch_of("y[i] = 1; y[i] += 2;"), unwritten={1: np.array([[0, 128]])})
    assert (written.values == 3).all() and not written.bounds.any()


def test_a_buffer_may_be_any_object_with_bytes(dispatch_of):
    dispatch = replace(
        dispatch_of("y[i] = x[i];"), buffers=(memoryview(X).cast("B"), bytearray(128))
    )
    assert Interpreter().run(dispatch).buffers == {1: X[:32].tobytes()}
