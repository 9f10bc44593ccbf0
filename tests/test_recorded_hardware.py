"""Holds the numpy reference and the diagnoses against what an H100 returned."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.casefile.loader import load_cases
from harness.plan.jobs import Job
from tests import mutants
from tests.recording import FOLDER, Playback

H100 = Playback(FOLDER / "h100.npz")


@pytest.mark.parametrize("case_id", [i for i in H100.cases if not i.startswith("mutant/")])
def test_numpy_agrees_with_the_hardware_path(case_id):
    result = H100.check(case_id)
    assert (result.verdict, result.mismatches) == ("pass", 0)
    assert "hardware" in result.paths


@pytest.mark.parametrize("mutant", mutants.TENSOR_HARDWARE, ids=lambda mutant: mutant.name)
def test_a_fault_seeded_in_the_hardware_path_is_named(mutant):
    result = H100.check(mutant.case.id)
    assert result.verdict == "driver-fault"
    for disagreement in result.disagreements:
        assert disagreement.job.startswith("hardware")
        assert list(disagreement.counts) == [mutant.symptom]
    assert mutant.count in (None, result.mismatches)


def test_a_decode_fault_is_placed_by_k_tile_block_and_index():
    [found] = H100.check("mutant/decode-stuck-in-first-block").disagreements
    assert list(found.tiles) == ["k=256", "k=320", "k=384", "k=448"]
    first = found.first[0]
    assert (first.row, first.column, first.origin) == (0, 256, {"block": 1, "index": 0})
    assert first.values["numpy"] == first.values["software"] != first.values["hardware"]


def test_the_whole_suite_has_a_valid_hardware_shader_for_an_h100(compiler):
    shaders = set()
    for case in load_cases():
        if not case.parameters.objection():
            jobs = case.parameters.plan(case.rng(0), H100.info).jobs
            assert all(isinstance(job, Job) for job in jobs), case.id
            shaders |= {job.shader for job in jobs if job.path == "hardware"}
    assert len(shaders) > 50
    for shader in shaders:
        command = [Path(sys.prefix, "bin", "spirv-val"), "--target-env", "vulkan1.3", "-"]
        done = subprocess.run(command, input=compiler.compile(shader), capture_output=True)
        assert done.returncode == 0, (shader, done.stderr)
