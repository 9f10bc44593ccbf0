"""Each rule on a seeded mistake, and no error where there is none."""

import subprocess
import sys
from pathlib import Path

import pytest

from coopcheck.model.jobs import Shader
from tests.support import ROOT, coopcheck
from tests.whole_recording import recorded_device
from tests.whole_support import K_MAJOR, MISTAKES, SHADERS, errors, lint, marked_line

H100 = recorded_device()
BUILDS = {"plain": {}, "optimised": {"optimised": True, "debug": False}}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_its_line_and_a_fix(name, compiler):
    [found] = lint(compiler, "mistakes.comp", {name: 1}).findings
    assert (found.severity, found.place.line) == ("error", marked_line("mistakes.comp", name))
    assert MISTAKES[name][0] in found.text
    assert MISTAKES[name][1] in found.fix[0]

    [bare] = lint(compiler, "mistakes.comp", {name: 1}, **BUILDS["optimised"]).findings
    assert (bare.severity, bare.fix) == ("error", found.fix)
    assert ": instruction " in str(bare.place)


@pytest.mark.parametrize("name", [name for name in MISTAKES if "CALLBACK" not in name])
def test_what_a_push_constant_hides_is_undecided(name, compiler):
    analysis = lint(compiler, "mistakes.comp", {name: 1, "HIDDEN": 1})
    assert analysis.undecided and not errors(analysis)


def test_a_right_shader_is_decided_in_full(compiler):
    analysis = lint(compiler, "mistakes.comp")
    assert (analysis.findings, analysis.undecided, analysis.transfers) == ([], {}, 2)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("name", "constants", "severity"),
    [
        ("DEAD_BRANCH", {}, None),
        ("DEAD_BRANCH", {"1": True}, "error"),
        ("OVERWRITTEN", {}, None),
        ("OVERWRITTEN", {"0": 0}, "error"),
        ("STRIDES_AFTER_LATE_BLOCK", {}, None),
        ("LATE_BLOCK_ON_AXIS_0", {}, None),
        ("CORRELATED", {}, "warning"),
        ("GUARDED_ITERATION", {}, "warning"),
        ("BREAK", {}, None),
        ("RUN_TIME_BOUND", {}, None),
        ("ADVANCING_SLICE", {}, None),
        ("OFFSETS_ADD_UP", {}, "error"),
        ("SWITCH", {}, "error"),
        ("SWITCH", {"0": 2}, None),
        ("ARRAY_OF_OFFSETS", {}, None),
        ("CALLBACK_CHANGES_GLOBAL", {}, None),
        ("CLIPPED_OVERHANG", {}, None),
        ("ZERO_ON_ONE_BRANCH", {}, "error"),
        ("NO_OFFSET_FITS", {}, "error"),
        ("NO_DIMENSIONS", {}, "error"),
        ("TRANSPOSING_STRIDES", {}, "error"),
        ("ALWAYS_MISALIGNED", {}, "error"),
        ("WIDE_ELEMENTS", {}, None),
    ],
)
def test_an_error_is_proved_along_its_path(name, constants, severity, build, compiler):
    analysis = lint(compiler, "paths.comp", {name: 1}, constants.items(), **BUILDS[build])
    assert [found.severity for found in analysis.findings] == [severity] * bool(severity)


def test_the_transposed_q4k_mistake_from_the_command_line():
    file = K_MAJOR.relative_to(ROOT)
    done = coopcheck("lint", file, "-D", "BLOCK=0,256", cwd=ROOT, VK_DRIVER_FILES="none.json")
    assert done.returncode == 1
    first, _, fix, *_ = done.stdout.splitlines()
    assert first.startswith(f"{file}:25: error: block size (0, 256) has 0 on axis 0")
    assert "setTensorLayoutBlockSizeNV" in K_MAJOR.read_text().splitlines()[24]
    assert fix == "  fix: setTensorLayoutBlockSizeNV(layout, 256, 1)"


@pytest.mark.parametrize("block", ["256,0", "0,0", "0,1"])
def test_the_fix_does_not_depend_on_where_the_zero_is(block, compiler):
    [found] = lint(compiler, K_MAJOR, {"BLOCK": block}).findings
    assert found.fix == ("setTensorLayoutBlockSizeNV(layout, 256, 1)",)


@pytest.mark.parametrize("flag", ["-g", "-gV"])
def test_both_kinds_of_line_information_are_read(flag, compiler, tmp_path):
    source = compiler.preprocess(Shader(str(SHADERS / "subgroups.comp")))
    (tmp_path / "a.comp").write_text("0".join(source.rsplit("n / 4", 1)))
    command = [Path(sys.prefix, "bin", "glslang"), "--target-env", "vulkan1.3", flag, "a.comp"]
    subprocess.run([*command, "-o", "a b.SPV"], cwd=tmp_path, check=True)
    line = len((SHADERS / "subgroups.comp").read_text().splitlines()) - 1
    assert f"subgroups.comp:{line}: error" in coopcheck("lint", "a b.SPV", cwd=tmp_path).stdout


def test_shapes_are_held_against_a_device(compiler, lavapipe):
    assert not lint(compiler, "operations.comp", device=H100).findings
    [lacking] = lint(compiler, "mistakes.comp", device=lavapipe.setup.info).findings
    assert "lacks cooperativeMatrixBlockLoads" in lacking.text

    attention = K_MAJOR.with_name("attention.comp")
    assert not lint(compiler, attention, device=H100).findings
    found = lint(compiler, attention, constants=[("HEAD", 24)], device=H100).findings[0]
    assert "no 32x24 f16 A matrix at workgroup scope with 128 invocations" in found.text
    assert "multiples of 32x16x16" in found.fix[0]


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["paths.comp", "-DDEAD_BRANCH", "--spec", "BROKEN=true"], 1, "1 error"),
        (["paths.comp", "-DGUARDED_ITERATION", "--spec", "99=1"], 0, "1 warning"),
        (["mistakes.comp", "--device", "lavapipe"], 1, "the device lacks"),
        (["mistakes.comp", "--spec", "TIEL=1"], 2, "did you mean TILE?"),
        (["mistakes.comp", "--spec", "7=-1"], 2, "is u32, not -1"),
        (["mistakes.comp", "--spec", "7=big"], 2, "expected a number"),
        (["mistakes.comp", "-I", "absent"], 2, "no such folder"),
        (["absent.comp"], 2, "absent.comp: No such file"),
        (["prelude.glsl"], 2, "does not compile"),
    ],
)
def test_exit_codes(arguments, code, said):
    done = coopcheck("lint", *arguments, cwd=SHADERS)
    assert done.returncode == code
    assert said in done.stdout + done.stderr
