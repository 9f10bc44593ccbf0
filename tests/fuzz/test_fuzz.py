"""The fuzzer, which also holds the numpy model against the software shader."""

from dataclasses import replace

import msgspec
import pytest

from coopcheck.cases.files.writer import as_toml
from coopcheck.fuzz.batch import BATCHES_PER_PIPELINE, draw_batch
from coopcheck.fuzz.kind import RandomLayouts, check_batch
from coopcheck.loading.cases import load_cases
from coopcheck.runner.runner import Runner
from tests.mutants import Mutant
from tests.support import coopcheck, run_one, run_to_json

NUMBERS = range(0, 60 * BATCHES_PER_PIPELINE, BATCHES_PER_PIPELINE)


def check_all(target, numbers, **setup):
    target = replace(target, setup=msgspec.structs.replace(target.setup, **setup))
    cases = [RandomLayouts(number=number, size=48).case(1) for number in numbers]
    return list(Runner(target, 1, workers=2, check=check_batch).run(cases))


def test_the_model_and_the_software_shader_agree(lavapipe):
    checked = check_all(lavapipe, NUMBERS)
    assert [c for c in checked if c.verdict != "software-only"] == []
    assert sum(c.layouts for c in checked) > 1000
    operations = {c.case.get("operation", "load") for c in checked}
    assert operations == {"load", "store", "decode", "probe"}


def test_every_drawn_layout_is_a_legal_case_that_survives_a_case_file(lavapipe, tmp_path):
    for number in NUMBERS:
        batch = draw_batch(2, number, lavapipe.setup.info, size=8)
        for case in map(batch.case, range(len(batch.accesses))):
            assert case.parameters.objection() is None
        (tmp_path / "a.toml").write_text(as_toml(case.id, case.parameters.stated(), "two\nlines"))
        [loaded] = load_cases([tmp_path / "a.toml"])
        assert (loaded.id, loaded.parameters) == (case.id, case.parameters)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("min(columns, A.clip[3])", "min(columns - A.clip[2], A.clip[3])"),
        ("2 * size - 2,", "2 * size - 1,"),
        ("CONSTANT || IS_STORE", "CONSTANT"),
    ],
)
def test_a_seeded_addressing_fault_is_narrowed_to_one_layout(old, new, lavapipe, tmp_path):
    tree = Mutant("tree", "tensor/address.glsl", old, new, {}, None).shader_tree(tmp_path)
    results = check_all(lavapipe, NUMBERS[:24], shaders=tree)
    failed = next(result for result in results if not result.as_expected)
    assert failed.elements <= 64 * 32

    (tmp_path / "saved.toml").write_text(as_toml(failed.id, failed.case, ""))
    [saved] = load_cases([tmp_path / "saved.toml"])
    assert not run_one(saved, lavapipe, shaders=tree).as_expected
    assert run_one(saved, lavapipe).as_expected


def test_the_command_counts_layouts_and_saves_nothing_when_all_is_well(tmp_path):
    arguments = ("--seconds", 0.1, "--validate", "-o", tmp_path / "failures")
    done, cases = run_to_json(tmp_path, *arguments, command="fuzz")
    assert done.returncode == 0
    assert {case["verdict"] for case in cases.values()} == {"software-only"}
    assert "a second" in done.stdout
    assert not (tmp_path / "failures").exists()


def test_the_command_saves_a_failure_as_a_case_file(tmp_path):
    # No pipeline is ready in a microsecond.
    arguments = ("--seconds", 0.1, "--timeout", 1e-6, "--device", "lavapipe")
    done = coopcheck("fuzz", *arguments, cwd=tmp_path)
    assert done.returncode == 1
    [saved] = (tmp_path / "fuzz-failures").iterdir()
    assert saved.read_text().startswith("# timeout on llvmpipe")
    assert coopcheck("run", saved, "--device", "lavapipe").returncode == 0
