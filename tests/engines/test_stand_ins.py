"""The interpreter as a device, alone and standing in for others."""

import json
from collections import defaultdict
from types import SimpleNamespace

import pytest

from coopcheck.base.errors import BadInputError
from coopcheck.checking.preparation import dispatch_of
from coopcheck.engines.shader import module_of
from coopcheck.engines.stand_ins import NAMES, stand_in, stand_ins
from coopcheck.engines.vulkan.survey import find_targets
from coopcheck.lint.support import unsupported
from coopcheck.loading.cases import load_cases
from coopcheck.model.jobs import Job
from coopcheck.model.limits import first_obstacle
from coopcheck.runner.runner import Runner
from tests.support import coopcheck, make_case, run_one

MAX_PRODUCT = 2**15
KHR = "gemm/khr/partial-tiles/m=33,n=45,k=129"


def sample(name):
    """Small cases, from another third of the suite's files for each device."""
    by_file = defaultdict(list)
    for case in load_cases():
        m, n, k = (getattr(case.parameters, key, None) or 1 for key in "mnk")
        if not (case.expect or case.parameters.is_slow) and m * n * k <= MAX_PRODUCT:
            by_file[case.source.rpartition(":")[0]].append(case)
    turn = NAMES.index(name)
    return [cases[turn * len(cases) // len(NAMES)] for cases in by_file.values()][turn % 3 :: 3]


def hardware_of(case, name, compiler):
    device = SimpleNamespace(info=stand_in(name), compile=compiler.compile)
    plan = case.parameters.prepare(case.rng(0), device)
    jobs = [job for job in plan.jobs if isinstance(job, Job) and job.path != "software"]
    return {job.label: dispatch_of(job, plan.buffers(), device) for job in jobs}


def is_legal(dispatch, name):
    found = unsupported(*module_of(dispatch), dispatch.spirv, stand_in(name), dispatch)
    return not (found or first_obstacle(dispatch, stand_in(name)))


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_of_the_suite_is_right_and_has_no_findings(name):
    [target] = find_targets(print, as_device=name)
    for result in Runner(target, workers=1).run(sample(name)):
        assert result.verdict == "software-only", (result.id, result.diagnosis)
        assert "interpreter" in result.paths, result.id
        assert [each for each in result.findings if each.level != "note"] == [], result.id


@pytest.mark.parametrize(
    ("name", "jobs"),
    [
        ("radv", ["16x16x16", "16x16x16 subgroup 32"]),
        ("intel", ["8x16x16", "8x16x16 subgroup 16"]),
        ("mali", ["4x8x8", "16x32x32"]),
        ("adreno", []),  # it accumulates in f16 only
    ],
)
def test_our_kernel_takes_each_devices_shapes_and_subgroups(name, jobs, compiler):
    found = hardware_of(make_case("gemm", kernel="khr", m=5, n=5, k=5), name, compiler)
    assert list(found) == [f"hardware {job}" for job in jobs]
    assert all(is_legal(dispatch, name) for dispatch in found.values())
    assert "stand-in" in stand_in(name).name


@pytest.mark.parametrize("keys", [{"operation": "probe"}, {"block_after_dims": True}])
def test_odd_but_legal_layouts_are_no_fault_of_our_shader(keys):
    [target] = find_targets(print, selector="interpreter")
    case = make_case("tensor", matrix=(16, 32), dims=(64, 64), block=(1, 8), **keys)
    assert run_one(case, target).verdict == "software-only"


def test_newer_extensions_are_used_where_a_device_has_them(compiler):
    decode = make_case("decode", format="q4_0", m=32, k=64)
    vector = hardware_of(decode, "interpreter", compiler)["hardware vector decode"]
    assert b"SPV_NV_cooperative_matrix_decode_vector" in vector.spirv
    for case in (decode, make_case("ops", operation="transpose", matrix=(16, 16), type="f16")):
        [dispatch] = hardware_of(case, "radv", compiler).values()
        assert b"SPV_EXT_cooperative_matrix_maintenance1" in dispatch.spirv
        assert is_legal(dispatch, "radv")


def test_it_needs_no_driver_and_says_that_no_device_ran(tmp_path):
    path, none = tmp_path / "results.json", str(tmp_path / "none.json")
    done = coopcheck(
        "run", "-k", KHR, "--device", "Interpreter", "--json", path, VK_DRIVER_FILES=none
    )
    assert done.returncode == 0, done.stderr
    cases = json.loads(path.read_text("utf-8"))["cases"]
    assert {(c["verdict"], *c["paths"]) for c in cases} == {
        ("software-only", "numpy", "interpreter")
    }


def test_a_saved_device_is_played(tmp_path, lavapipe):
    saved = tmp_path / "my devices.json"
    assert coopcheck("devices", "--json", saved).returncode == 0
    saved.write_text(saved.read_text("utf-8"), "utf-16")  # as PowerShell redirects
    played = stand_ins(str(saved))
    real = lavapipe.setup.info
    [info] = [each for each in played if each.name == f"stand-in for {real.name}"]
    assert info.is_interpreted
    assert (info.shapes, info.features, info.limits) == (real.shapes, real.features, real.limits)


@pytest.mark.parametrize(
    ("contents", "said"),
    [
        (None, "neither one of adreno, intel"),
        ("[1,", "not a file from `coopcheck devices --json`"),
        ('{"devices": [{"name": 1}]}', "$.devices[0].name"),
        ("{}", "describes no Vulkan 1.3 device"),
        ('{"device": {"name": "x", "type": "", "api_version": [1, 3, 0]}}', "powers of two"),
    ],
)
def test_a_bad_description_is_named(contents, said, tmp_path):
    if contents:
        (tmp_path / "device.json").write_text(contents)
    with pytest.raises(BadInputError, match=r"device\.json") as raised:
        stand_ins(str(tmp_path / "device.json"))
    assert said in str(raised.value)
