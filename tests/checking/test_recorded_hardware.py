"""Holds the numpy reference and the diagnoses against what an H100 returned."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpy.random import RandomState

from coopcheck.base.resources import SHADERS
from coopcheck.decode.samples import draw_samples
from coopcheck.decode.signature import find_callbacks
from coopcheck.decode.source import DecodeSource
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.loading.cases import load_cases
from coopcheck.model.dispatch import required_features
from coopcheck.model.jobs import Job
from coopcheck.numerics.addressing.deviations import FLOORED_STRIDES, MIRRORED_ONE, UNWRAPPED_SPAN
from coopcheck.repro.shrink import shrink
from coopcheck.repro.tasks import objection_as_result
from tests import mutants
from tests.recording import FOLDER, Playback

H100 = Playback(FOLDER / "h100.npz")


@pytest.mark.parametrize(
    "case_id",
    [i for i in H100.cases if not i.startswith(("mutant/", "reports/", "tensor/driver-"))],
)
def test_numpy_agrees_with_the_hardware_path(case_id):
    result = H100.check(case_id)
    assert "hardware" in result.paths
    if case_id.startswith("tensor/fuzz/") and result.verdict == "driver-fault":
        assert result.diagnosis.cause or "come at run time" in result.diagnosis.summary
    else:
        assert (result.verdict, result.mismatches) == ("pass", 0)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("partial-block-strides/operation=load", FLOORED_STRIDES),
        ("partial-block-strides/operation=probe", FLOORED_STRIDES),
        ("mirror-of-one", MIRRORED_ONE),
        ("literal-short-span/operation=probe", UNWRAPPED_SPAN),
    ],
)
def test_the_drivers_own_faults_are_explained_from_its_output(name, cause):
    result = H100.check(f"tensor/driver-faults/{name}")
    assert (result.verdict, result.diagnosis.cause) == ("driver-fault", cause)


def test_a_fault_that_needs_literals_says_so():
    result = H100.check("tensor/driver-faults/literal-last-stride/use=b")
    assert (result.verdict, result.diagnosis.cause) == ("driver-fault", None)
    assert "passes when the same parameters come at run time" in result.diagnosis.summary


@pytest.mark.parametrize(
    ("driver", "expected"), [("nvidia 580", True), ("NVIDIA 58", False), (None, False)]
)
def test_a_known_fault_is_expected_of_that_driver_only(driver, expected):
    result = H100.check("tensor/driver-faults/mirror-of-one", known_fault=driver)
    assert (result.verdict, result.as_expected) == ("driver-fault", expected)


@pytest.mark.parametrize("mutant", mutants.TENSOR_HARDWARE, ids=lambda mutant: mutant.name)
def test_a_fault_seeded_in_the_hardware_path_is_named(mutant):
    result = H100.check(mutant.case.id)
    assert result.verdict == "driver-fault"
    for disagreement in result.disagreements:
        assert disagreement.job.startswith("hardware")
        assert list(disagreement.counts) == [mutant.symptom]
    assert result.diagnosis.mistake == mutant.mistake
    assert mutant.count in (None, result.mismatches)


def test_a_decode_fault_is_placed_by_k_tile_block_and_index():
    [found] = H100.check("mutant/decode-stuck-in-first-block").disagreements
    assert list(found.tiles) == ["k=256", "k=320", "k=384", "k=448"]
    first = found.first[0]
    assert (first.row, first.column, first.origin) == (0, 256, {"block": 1, "index": 0})
    assert first.values["numpy"] == first.values["software"] != first.values["hardware"]


def test_the_recorded_fuzz_layouts_cover_every_rank_and_operation():
    fuzzed = [case.parameters for i, case in H100.cases.items() if i.startswith("tensor/fuzz/")]
    assert {len(case.dims) for case in fuzzed} == {1, 2, 3, 4, 5}
    assert {case.operation for case in fuzzed} == {"load", "store", "decode", "probe"}


@pytest.mark.parametrize(
    ("name", "verdict", "mismatches", "seen"),
    [
        ("fix-probed", "pass", 0, "(0, 16; 0, 0)"),
        ("wrong-axis", "shader-fault", 65535, "(0, 0; 0, 16)"),
        ("mistake", "invalid", 65536, "(0xffffffff, 0; 0xffffffff, 16)"),
    ],
)
def test_the_probe_shows_what_the_callback_saw_in_the_report(name, verdict, mismatches, seen):
    result = H100.check(f"reports/transposed-q4k/{name}")
    assert (result.verdict, result.mismatches) == (verdict, mismatches)
    [watched] = result.watched
    assert (watched.row, watched.column) == (16, 0)
    assert watched.values["hardware"].startswith(seen)


def test_an_invalid_layout_shrinks_only_as_far_as_the_device_can_probe_it():
    case = H100.cases["reports/transposed-q4k/mistake"]
    attempt = partial(objection_as_result, device=H100.info)
    small, result = shrink(case, attempt(case), attempt)
    assert (small.parameters.m, small.parameters.k, small.parameters.tile) == (17, 256, (16, 16))
    assert result.diagnosis.fix == ("setTensorLayoutBlockSizeNV(layout, 256, 1)",)
    assert not result.lacks_hardware


def test_the_whole_suite_has_a_valid_hardware_shader_for_an_h100(compiler):
    shaders = set()
    for case in load_cases():
        if case.parameters.kind != "shader" and not case.parameters.objection():
            jobs = case.parameters.plan(case.rng(0), H100.info).jobs
            for reason in (job.reason for job in jobs if not isinstance(job, Job)):
                assert re.match(r"no .*(saturating|e4m3|e5m2|8 \* .8) ", reason), case.id
            shaders |= {j.shader for j in jobs if isinstance(j, Job) and j.path == "hardware"}
    assert len(shaders) > 50
    for shader in shaders:
        assert_valid(compiler.compile(shader))


@pytest.mark.parametrize("order", ["row-major", "k-major"])
def test_an_authors_callback_gets_a_valid_hardware_shader_for_an_h100(order, compiler):
    subject = DecodeSource(file=SHADERS / "formats" / "q6_k.glsl", format_name="Q6_K", order=order)
    [callback] = find_callbacks(compiler.preprocess(subject.shader()), subject.file, None, "Q6_K")
    device = SimpleNamespace(info=H100.info, compile=compiler.compile)
    rig = WrappedCallback(subject, subject.load_format(), callback, device)
    _, hardware = rig.plan(draw_samples(rig.format, RandomState(0))).jobs
    assert "cooperativeMatrixBlockLoads" in required_features(compiler.compile(hardware.shader))
    assert_valid(compiler.compile(hardware.shader))


def assert_valid(spirv):
    command = [Path(sys.prefix, "bin", "spirv-val"), "--target-env", "vulkan1.3", "-"]
    done = subprocess.run(command, input=spirv, capture_output=True)
    assert done.returncode == 0, done.stderr
