"""Seeded faults in NV2's operations, of which lavapipe runs those at subgroup scope."""

import pytest

from tests.mutants import Mutant
from tests.support import make_case, run_one, run_to_json

SQUARE = {"kind": "ops", "matrix": [8, 8], "type": "f16"}


@pytest.mark.parametrize(
    ("operation", "old", "new", "cause"),
    [
        ("reduce", "x, REDUCE,", "x, 2,", "the reduction is over each column"),
        ("per-element", "(z, x, mixed, y,", "(z, y, mixed, x,", "the two matrices are swapped"),
        (
            "transpose",
            "coopMatTransposeNV(z, x)",
            "z = After(x)",
            "the matrix passes through unchanged",
        ),
        (
            "convert",
            "p.in_pitch, ROW_MAJOR);\n#if",
            "p.in_pitch, 1);\n#if",
            "the result is transposed",
        ),
    ],
)
def test_a_seeded_fault_is_named(operation, old, new, cause, lavapipe, tmp_path):
    tree = Mutant(operation, "ops/hardware.comp", old, new, {}, None).shader_tree(tmp_path)
    result = run_one(make_case(**SQUARE, operation=operation), lavapipe, shaders=tree)
    assert (result.verdict, result.diagnosis.cause) == ("driver-fault", cause)


@pytest.mark.usefixtures("lavapipe_with_known_faults")
def test_lavapipes_own_fault_is_explained(tmp_path):
    _, cases = run_to_json(
        tmp_path, "--suite", "full", "-k", "several-fragments/matrix=16x16,type=f32"
    )
    assert len(cases) == 2
    for case in cases.values():
        assert case["verdict"] == "driver-fault"
        assert "8x8 fragments" in case["diagnosis"]["cause"]
