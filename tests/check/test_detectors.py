"""Each detector, against a seeded faulty shader that really runs."""

import pytest

from tests import mutants
from tests.mutants import edited
from tests.support import make_case, run_one, run_to_json


@pytest.mark.parametrize("mutant", mutants.ANY_DEVICE, ids=lambda mutant: mutant.name)
def test_a_miscompiled_built_in_shader_is_a_driver_fault(mutant, lavapipe, tmp_path):
    result = run_one(mutant.case, lavapipe, shaders=mutant.shader_tree(tmp_path))
    assert result.verdict == "driver-fault"
    [disagreement] = result.disagreements
    assert list(disagreement.counts) == [mutant.symptom]
    assert mutant.symptom in result.diagnosis.summary
    assert mutant.count in (None, result.mismatches)


def test_the_same_fault_in_the_authors_shader_is_theirs_and_is_shown(tmp_path):
    (tmp_path / "my kernel.comp").write_text(mutants.ANY_DEVICE[0].source())
    (tmp_path / "mine.toml").write_text('kind="gemm"\nm=21\nn=19\nk=37\nshader="my kernel.comp"')
    done, cases = run_to_json(tmp_path, tmp_path / "mine.toml")

    assert (done.returncode, cases["gemm/mine"]["verdict"]) == (1, "shader-fault")
    [found] = cases["gemm/mine"]["disagreements"]
    assert found["tiles"] == {"(8, 16)": 1}
    [first] = found["first"]
    assert (first["row"], first["column"]) == (9, 17)
    assert first["origin"] == {"block": [1, 2], "index": 9 * 32 + 17}
    right = first["values"]["numpy"]
    assert list(first["values"].values()) == [right, right, right + 1]
    row = f"wrong value 9 17 [1, 2] 305 {right} {right} {right + 1}"
    assert row in " ".join(done.stdout.split())


def test_the_driver_is_not_blamed_when_no_shader_agrees_with_numpy(lavapipe, tmp_path):
    shared_by_all = mutants.Mutant(
        "callback", "formats/q4_k.glsl", "min_byte & 63", "min_byte & 31", mutants.DECODE, None
    )
    result = run_one(shared_by_all.case, lavapipe, shaders=shared_by_all.shader_tree(tmp_path))
    assert result.verdict == "shader-fault"
    assert [found.job for found in result.disagreements] == ["software", "per-element"]


def test_a_race_is_flaky(tmp_path):
    ticket = "c[c_index(row, column)] = atomicAdd(c[0], 1u);"
    (tmp_path / "race.comp").write_text(edited("gemm/tiled.comp", mutants.TILED_STORE, ticket))
    (tmp_path / "race.toml").write_text(
        'kind="gemm"\nm=512\nn=512\nk=64\ntype="u8"\nshader="race.comp"'
    )
    done, cases = run_to_json(tmp_path, tmp_path / "race.toml", LP_NUM_THREADS="4")
    assert (done.returncode, cases["gemm/race"]["verdict"]) == (1, "flaky")


def test_a_validation_message_is_held_against_every_case_that_earns_it(tmp_path):
    # No device advertises a matrix of three rows.
    odd = "coopmat<ACCUMULATOR, gl_ScopeSubgroup, 3, 5, gl_MatrixUseAccumulator>"
    store = f"if (p.m == 0) coopMatStore({odd}(0), c, 0, 16, ROW_MAJOR);\n    store_c(sum,"
    (tmp_path / "odd.comp").write_text(edited("gemm/khr.comp", "store_c(sum,", store))
    (tmp_path / "odd.toml").write_text(
        'kind="gemm"\nkernel="khr"\nm=[8, 16]\nn=8\nk=8\nshader="odd.comp"'
    )
    done, cases = run_to_json(tmp_path, tmp_path / "odd.toml", "--validate", "--workers", 1)
    assert done.returncode == 1
    assert [case["verdict"] for case in cases.values()] == ["invalid", "invalid"]
    assert all("VUID-RuntimeSpirv" in case["validation"][0] for case in cases.values())


def test_a_shape_that_is_not_advertised_is_not_a_pass(lavapipe):
    result = run_one(make_case(**mutants.KHR, tile=[16, 8, 20]), lavapipe)
    assert (result.verdict, result.paths) == ("software-only", ("numpy", "software"))
    assert "16x8x20" in result.missing[0].reason


@pytest.mark.parametrize(
    "parameters",
    [
        mutants.PLAIN | {"k": 16384},
        mutants.KHR | {"k": 16384, "padding": "odd"},
        mutants.KHR | {"k": 16384, "accumulator": "f16"},
        mutants.KHR | {"k": 16384, "type": "u8", "padding": "odd"},
        mutants.DECODE | {"k": 16384, "m": 9, "n": 9},
    ],
)
def test_the_largest_k_gives_no_false_alarm(parameters, lavapipe):
    assert run_one(make_case(**parameters), lavapipe).verdict in ("pass", "software-only")
