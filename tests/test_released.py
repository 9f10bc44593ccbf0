"""What earlier releases wrote, and files and programs written for them, still mean the same."""

import hashlib
import json
from pathlib import Path

from coopcheck.loading.cases import load_cases
from coopcheck.model.jobs import Job
from tests.recording import FOLDER, Playback
from tests.support import coopcheck, run_to_json

RELEASED = Path(__file__).parent / "released" / "0.1.0"


def test_its_cases_keep_their_ids_and_their_data(lavapipe):
    cases = {case.id: case for case in load_cases()}
    for case_id, digest in map(str.split, (RELEASED / "suite.txt").read_text().splitlines()):
        if not cases[case_id].parameters.objection():
            plan = cases[case_id].parameters.plan(cases[case_id].rng(0), lavapipe.setup.info)
            assert hashlib.sha256(b"".join(plan.buffers()[:-1])).hexdigest()[:16] == digest, case_id


def test_copies_of_its_shaders_still_run_and_its_results_still_compare(tmp_path):
    _, cases = run_to_json(tmp_path, RELEASED / "cases.toml")
    old = json.loads((RELEASED / "results.json").read_text())["cases"]
    assert [(c["verdict"], c["mismatches"]) for c in old] == [
        (c["verdict"], c["mismatches"]) for c in cases.values()
    ]
    assert coopcheck("diff", RELEASED / "results.json", tmp_path / "results.json").returncode == 0


def test_a_copy_of_its_nv2_shader_still_compiles(compiler):
    [case] = load_cases([RELEASED / "cases.toml"], ["nv2"])
    jobs = case.parameters.plan(case.rng(0), Playback(FOLDER / "h100.npz").info).jobs
    assert len(jobs) == 5
    assert all(isinstance(job, Job) and compiler.compile(job.shader) for job in jobs)


def test_a_failure_in_its_results_can_be_shrunk(tmp_path):
    text = (RELEASED / "results.json").read_text().replace("FOLDER", RELEASED.as_posix())
    (tmp_path / "old.json").write_text(text)
    arguments = ("old.json", "gemm/cases/faulty", "-o", "out", "--device", "lavapipe")
    assert "m = 3, n = 4, k = 1" in coopcheck("repro", *arguments, cwd=tmp_path).stdout


def test_its_reproducer_still_fails_in_the_same_element(tmp_path):
    _, cases = run_to_json(tmp_path, RELEASED / "reproducer" / "case.toml")
    [first] = cases["gemm/cases/faulty"]["disagreements"][0]["first"]
    assert (first["row"], first["column"]) == (2, 3)


LATEST = RELEASED.parent / "0.2.0"


def test_cases_of_0_2_0_give_the_results_that_it_wrote(tmp_path):
    _, cases = run_to_json(tmp_path, LATEST / "cases.toml")
    keys = ("id", "verdict", "mismatches", "inputs_hash")
    old = json.loads((LATEST / "results.json").read_text())["cases"]
    assert [[c[key] for key in keys] for c in old] == [[c[k] for k in keys] for c in cases.values()]
    assert coopcheck("diff", LATEST / "results.json", tmp_path / "results.json").returncode == 0
    _, cases = run_to_json(tmp_path, LATEST / "reproducer" / "case.toml")
    assert cases["gemm/cases/faulty"]["verdict"] == "shader-fault"
