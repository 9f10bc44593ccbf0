"""Each detector, against a seeded faulty shader that really runs."""

from dataclasses import replace

import msgspec
import pytest

from coopcheck.engines.vulkan.survey import choose, find_targets
from coopcheck.runner.runner import Runner
from tests import mutants
from tests.mutants import edited
from tests.support import coopcheck, make_case, run_one, run_to_json


@pytest.mark.parametrize("mutant", mutants.ANY_DEVICE, ids=lambda mutant: mutant.name)
def test_a_miscompiled_built_in_shader_is_a_driver_fault(mutant, lavapipe, tmp_path):
    result = run_one(mutant.case, lavapipe, shaders=mutant.shader_tree(tmp_path))
    assert result.verdict == "driver-fault"
    [disagreement] = result.disagreements
    assert list(disagreement.counts) == [mutant.symptom]
    assert f"the {disagreement.job} path, {result.mismatches:,} " in result.diagnosis.summary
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
    assert result.verdict == "mismatch"
    assert [found.job for found in result.disagreements] == ["software", "per-element"]


def test_a_device_that_races_is_flaky(lavapipe, tmp_path):
    ticket = "c[c_index(row, column)] = atomicAdd(c[0], 1u);"
    tree = mutants.Mutant("race", "gemm/tiled.comp", mutants.TILED_STORE, ticket, {}, None)
    launch = replace(
        lavapipe.launch, environment=lavapipe.launch.environment | {"LP_NUM_THREADS": "4"}
    )
    case = make_case("gemm", m=512, n=512, k=64, type="u8")
    result = run_one(case, replace(lavapipe, launch=launch), shaders=tree.shader_tree(tmp_path))
    assert result.verdict == "flaky"


# No device advertises a matrix of three rows.
ODD = "coopmat<ACCUMULATOR, gl_ScopeSubgroup, 3, 5, gl_MatrixUseAccumulator>"
ODD_STORE = f"if (p.m == 0) coopMatStore({ODD}(0), c, 0, 16, ROW_MAJOR);\n    store_c(sum,"


def test_a_validation_message_is_held_against_every_case_that_earns_it(tmp_path):
    tree = mutants.Mutant("odd", "gemm/khr.comp", "store_c(sum,", ODD_STORE, {}, None)
    target = choose(find_targets(print, validate=True, selector="lavapipe"), "lavapipe")
    setup = msgspec.structs.replace(target.setup, shaders=tree.shader_tree(tmp_path))
    cases = [make_case("gemm", f"gemm/{m}", kernel="khr", m=m, n=8, k=8) for m in (8, 16)]
    results = list(Runner(replace(target, setup=setup), workers=1).run(cases))
    assert [result.verdict for result in results] == ["invalid", "invalid"]
    assert all("VUID-RuntimeSpirv" in result.validation[0] for result in results)
    assert all(result.findings[0].rule == "validation" for result in results)


def test_a_users_kernel_with_a_type_that_the_device_lacks_is_not_dispatched(tmp_path):
    (tmp_path / "odd.comp").write_text(edited("gemm/khr.comp", "store_c(sum,", ODD_STORE))
    (tmp_path / "odd.toml").write_text(
        'kind="gemm"\nkernel="khr"\nm=[8, 16]\nn=8\nk=8\nshader="odd.comp"'
    )
    done, cases = run_to_json(tmp_path, tmp_path / "odd.toml", "--validate", "--workers", 1)
    assert [case["verdict"] for case in cases.values()] == ["software-only"] * 2
    assert "advertises no 3x5" in cases["gemm/odd/m=8"]["missing"][0]["reason"]
    assert "0 messages" in done.stdout


def test_a_users_kernel_is_compiled_and_interpreted_where_the_device_cannot_run_it(tmp_path):
    (tmp_path / "a.toml").write_text('kind="gemm"\nkernel="nv2"\nm=40\nn=8\nk=40\nshader="a.comp"')
    (tmp_path / "a.comp").write_text("This is not GLSL.")
    assert coopcheck("run", tmp_path / "a.toml", "--device", "lavapipe").returncode == 2
    (tmp_path / "a.comp").write_text(edited("gemm/nv2.comp", "k0 < p.k", "k0 + 16 < p.k"))
    _, cases = run_to_json(tmp_path, tmp_path / "a.toml")
    assert (cases["gemm/a"]["verdict"], cases["gemm/a"]["diagnosis"]["mistake"]) == (
        "shader-fault",
        "terms-dropped",
    )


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
