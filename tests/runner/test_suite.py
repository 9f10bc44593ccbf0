"""The built-in suite and the commands around it, as a user runs them."""

import json

import pytest

from tests.crashing import MISCOMPILED, WILD
from tests.faulty_driver import environment
from tests.support import coopcheck, run_to_json


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return run_to_json(tmp_path_factory.mktemp("suite"), "--validate")


def test_it_is_clean_under_validation(suite):
    done, cases = suite
    assert done.returncode == 0, done.stdout
    assert [case["validation"] for case in cases.values()] == [[]] * len(cases)
    assert "synchronization checks: 0 messages" in done.stdout


def test_only_a_path_that_ran_is_passed(suite):
    done, cases = suite
    dispatched = {i: case for i, case in cases.items() if not case["expect"]}
    for case_id, case in dispatched.items():
        stated = case["case"]
        kernel = stated.get("kernel", "plain") if stated["kind"] in ("gemm", "tuned") else None
        if kernel == "plain" or stated["kind"] == "spmm":
            assert (case["verdict"], case["paths"]) == ("pass", ["numpy", "software"]), case_id
        else:
            assert case["verdict"] == ("pass" if "hardware" in case["paths"] else "software-only")
            assert bool(case["missing"]) != ("hardware" in case["paths"]), case_id
        if case_id.startswith(("gemm/khr/", "ops/reduce/subgroup")):
            assert "hardware" in case["paths"], case_id
        elif kernel == "nv2" or stated["kind"] in ("tensor", "decode"):
            assert "hardware" not in case["paths"], case_id
        assert case["elements"] > 0
    assert "per-element" in cases["reports/transposed-q4k/fix"]["paths"]
    assert "The hardware path did NOT run, because the device lacks" in done.stdout


def test_the_transposed_q4k_mistake_is_refused_before_dispatch(suite):
    mistake = suite[1]["reports/transposed-q4k/mistake"]
    assert (mistake["verdict"], mistake["paths"]) == ("invalid", [])
    assert "block size (0, 256) has 0 on axis 0" in mistake["diagnosis"]["summary"]
    assert mistake["diagnosis"]["fix"] == ["setTensorLayoutBlockSizeNV(layout, 256, 1)"]


def test_piped_output_is_plain(suite):
    assert suite[0].stdout.isascii()
    assert "\x1b" not in suite[0].stdout


def test_the_list_is_what_runs_and_needs_no_device(suite):
    listed = coopcheck("run", "--list", VK_DRIVER_FILES="none.json")
    assert listed.stdout.splitlines() == list(suite[1])


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["-k", "gemm/khr/tall", "--require", "hardware"], 0, ""),
        (["-k", "gemm/nv2/large", "--require", "hardware"], 125, "1 case did not run"),
        (["-k", "no-such-case"], 2, "no case matches"),
        (["--device", "no-such-device"], 125, "There are: 0: "),
        (["--json", "absent/out.json"], 2, "out.json: cannot write"),
        (["--json", "."], 2, "ordinary file"),
        (["--json", "cases.toml"], 2, "an input's name"),
        (["--seed", "-1"], 2, "--seed"),
    ],
)
def test_exit_codes(arguments, code, said, tmp_path):
    done = coopcheck("run", "--device", "lavapipe", *arguments, cwd=tmp_path)
    assert done.returncode == code
    assert said in done.stderr


def test_no_device_is_125(tmp_path):
    done = coopcheck("run", VK_DRIVER_FILES=str(tmp_path / "none.json"))
    assert done.returncode == 125
    assert "no Vulkan device" in done.stderr


def test_an_unmet_expectation_is_a_finding_and_markup_stays_text(tmp_path):
    name = "[bold]<b>:smile: é"
    (tmp_path / "a.toml").write_text(
        f'kind="gemm"\nname="{name}"\nm=1\nn=1\nk=1\nexpect="invalid"', encoding="utf-8"
    )
    done = coopcheck("run", "a.toml", "--device", "lavapipe", cwd=tmp_path)
    assert done.returncode == 1
    assert f"pass (expected invalid)  gemm/a/{name}" in done.stdout


def test_an_expected_failure_exits_0_and_is_still_counted(tmp_path):
    (tmp_path / "a.comp").write_text(WILD)
    (tmp_path / "a.toml").write_text('kind="gemm"\nm=1\nn=1\nk=1\nshader="a.comp"\nexpect="crash"')
    done = coopcheck("run", "a.toml", cwd=tmp_path, **environment(MISCOMPILED))
    assert done.returncode == 0
    assert "1 case failed in a way that is marked as known" in done.stdout


def test_a_compile_error_names_the_line_and_keeps_earlier_results(tmp_path):
    (tmp_path / "bad.comp").write_bytes(
        b"\xef\xbb\xbf#version 460\r\nvoid main() {\r\n  oops;\r\n}"
    )
    (tmp_path / "a.toml").write_text(
        'kind="gemm"\nm=1\nn=1\nk=1\n[[case]]\n[[case]]\nname="b"\nshader="bad.comp"'
    )
    done, cases = run_to_json(tmp_path, tmp_path / "a.toml", "--workers", 1)
    assert done.returncode == 2
    assert "bad.comp:3: error: 'oops'" in done.stderr
    assert list(cases) == ["gemm/a"]


def test_results_name_the_device_and_the_seed(tmp_path):
    run_to_json(tmp_path, "-k", "gemm/khr/tall", "--seed", 7)
    written = json.loads((tmp_path / "results.json").read_text())
    assert (written["schema"], written["seed"], written["device"]["driver"]) == (1, 7, "llvmpipe")
    assert written["device"]["driver_version"] in written["device"]["driver_info"]
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]


def test_devices_shows_shapes_features_and_paths():
    shown = " ".join(coopcheck("devices").stdout.split())
    assert "8x8x8 f16 * f16 + f32 -> f32 subgroup" in shown
    assert "cooperativeMatrixTensorAddressing no" in shown
    assert "hardware: KHR GEMM yes" in shown
    assert "hardware: tensor loads no: the device lacks cooperativeMatrixTensorAddressing" in shown
