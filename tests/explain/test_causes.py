"""Seeded mistakes in a whole shader get their cause, their line, and a fix that was tried."""

from pathlib import Path

import numpy as np
import pytest

from coopcheck.engines.interpreter import sampling
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.vulkan.session import open_session
from coopcheck.engines.vulkan.survey import find_targets
from coopcheck.loading.cases import load_cases
from coopcheck.model.options import CheckOptions
from coopcheck.runner.pipeline import check
from tests.faulty_driver import Change, miscompiling
from tests.support import coopcheck, make_case, run_one
from tests.whole_support import K_MAJOR

SOURCE = (Path(__file__).parent / "shaders" / "mat_vec.comp").read_text()
CASE = """
kind = "shader"
shader = "a.comp"
m = 6
k = 96
groups = ["m", 2]
push = { m = "m", blocks = "k / 32", pitch = 4, x_stride = 103 }
buffers.w = { binding = 0, type = "Q4_0", shape = ["m", "k"], pitch = 4 }
buffers.x = { binding = 1, type = "f32", shape = [2, "k"], pitch = 103, data = "random" }
buffers.y = { binding = 2, type = "f32", shape = [2, "m"], reference = "x @ w.T" }
"""
# The edit; the mistake's name; part of its cause; part of the fix, if one instruction mends it.
MISTAKES = {
    "mask": ("both & 15", "both & 7", "bits-ignored", "bit 3 of qs[0..15]", "mask 0xf, not 0x7"),
    "shift": ("both >> 4", "both >> 5", "bits-ignored", "bit 4 of qs[0..15]", "use 4, not 5"),
    "bias": ("15) - 8.0", "15) - 7.0", "one-instruction", "use 8, not 7", "use 8, not 7"),
    "sign": ("x[k] + high", "x[k] - high", "one-instruction", "add", "add (now: subtract)"),
    "pitch": ("row * pitch", "row * blocks", "pitch-ignored", "pitch of B", "pitch, not blocks"),
    "tail": ("i < blocks", "i + 1 < blocks", "terms-dropped", "terms 64 to 95", "test with <="),
    "rounded": (
        "batch * x_stride",
        "batch * x_stride / 4 * 4",
        "wrong-offset",
        "3 elements too early",
        "",
    ),
    "stuck": ("row * pitch + i", "row * pitch", "first-block", "again and again", ""),
}


@pytest.fixture(scope="module")
def interpreter():
    return open_session(find_targets(print, selector="interpreter")[0].setup, lambda *_: None)


def written(folder, old="", new="", case=CASE):
    assert old in SOURCE
    (folder / "a.comp").write_text(SOURCE.replace(old, new))
    (folder / "a.toml").write_text(case)
    return load_cases([folder / "a.toml"])[0]


def line_of(text):
    return SOURCE[: SOURCE.index(text)].count("\n") + 1


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_its_cause_and_its_line(name, interpreter, tmp_path):
    old, new, mistake, said, fix = MISTAKES[name]
    result = check(written(tmp_path, old, new), 0, interpreter)
    assert (result.verdict, result.diagnosis.mistake) == ("shader-fault", mistake), result.diagnosis
    assert said in result.diagnosis.cause
    [found] = [each for each in result.findings if each.level == "error"]
    if fix:
        assert (found.line, fix in found.fix[0]) == (line_of(old), True), found
    else:
        assert not result.diagnosis.fix
        assert line_of(old) in [each.line for each in (found, *found.related)]
    assert result.diagnosis.fields == ("qs",) * (mistake == "bits-ignored")


def test_a_reference_given_as_numbers_is_recognised_as_a_product(interpreter, tmp_path):
    plan = written(tmp_path).parameters.prepare(written(tmp_path).rng(0), interpreter)
    np.save(tmp_path / "y.npy", plan.output.expected)
    (tmp_path / "b").mkdir()
    case = written(tmp_path / "b", *MISTAKES["tail"][:2], CASE.replace("x @ w.T", "../y.npy"))
    assert check(case, 0, interpreter).diagnosis.mistake == "terms-dropped"


def test_an_overflow_is_named_with_its_type_and_line(interpreter, tmp_path):
    large = CASE.replace('data = "random"', 'data = "full((2, k), 3e6)"')
    case = written(tmp_path, "partial[me] = sum", "partial[me] = float16_t(sum)", large)
    diagnosis = check(case, 0, interpreter).diagnosis
    assert diagnosis.mistake == "overflow"
    assert f"a.comp:{line_of('partial[me] = sum')}: the result overflows f16" in diagnosis.cause


def test_a_swapped_block_size_is_blamed_on_its_own_line(interpreter):
    [case] = load_cases([K_MAJOR.parent], ["wrong-axis"])
    [found] = [each for each in check(case, 0, interpreter).findings if each.level == "error"]
    assert "BlockSize" in K_MAJOR.read_text().splitlines()[found.line - 1]
    assert found.fix == ("setTensorLayoutBlockSizeNV(layout, 256, 1)",)


def test_why_follows_an_element_back_to_the_inputs(tmp_path):
    written(tmp_path, *MISTAKES["mask"][:2])
    coopcheck("run", "a.toml", "--device", "interpreter", "--json", "r.json", cwd=tmp_path)
    first = coopcheck("why", "r.json", "ops/a", cwd=tmp_path).stdout
    assert first.startswith("y[0, 0] = ") and "In the run: numpy" in first
    told = coopcheck("why", "r.json", "ops/a", "--at", "1,2", cwd=tmp_path).stdout
    assert "stored by invocation 0 of workgroup (2, 1, 0)" in told
    assert f"a.comp:{line_of('both & 15')}: const float low = float(both & 7) - 8.0;" in told
    assert "(48 values)  in invocations 0 to 15" in told
    assert "reads qs of w (row 2, all 3 blocks)" in told
    assert "x (row 1, all 96 columns)" in told
    for at, said in (
        ("2,0", "outside the output"),
        ("z:0", "the outputs are y"),
        ("-", "expected"),
    ):
        refused = coopcheck("why", "r.json", "ops/a", "--at", at, cwd=tmp_path)
        assert refused.returncode == 2 and said in refused.stderr


class Altered:
    """A device that is the interpreter, with something done to its output."""

    def __init__(self, interpreter, lavapipe, change):
        self.info, self.compile, self._change = lavapipe.setup.info, interpreter.compile, change

    def run(self, dispatch, label):
        y, *logs = Interpreter(8, "all").run(dispatch).buffers.values()
        return b"".join([self._change(np.frombuffer(y, np.float32)).tobytes(), *logs])

    run_afresh = run


SUMS = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer X { float16_t x[]; };
layout(binding = 1) buffer Y { float y[]; };
void main() {
    float16_t sum = 0.0hf;
    for (uint i = 0; i < 512; ++i) sum += x[512 * gl_GlobalInvocationID.x + i];
    y[gl_GlobalInvocationID.x] = sum;
    if (RACES && gl_GlobalInvocationID.x == 8 * 21) y[0] = 0;
}"""


def sums(folder, groups=1, races=False):
    (folder / "a.comp").write_text(SUMS)
    x = {"binding": 0, "type": "f16", "shape": [8 * groups, 512], "data": "random"}
    y = {"binding": 1, "type": "f32", "shape": [8 * groups], "output": True}
    keys = {"groups": [groups], "defines": {"RACES": str(races).lower()}, "robust": True}
    return make_case("shader", shader=str(folder / "a.comp"), buffers={"x": x, "y": y}, **keys)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda y: y * 1.01, "pass"),
        (np.zeros_like, "shader-fault"),
        (lambda y: y + 1e4, "driver-fault"),
    ],
)
def test_garbage_within_a_loose_bound_is_no_pass(change, verdict, interpreter, lavapipe, tmp_path):
    device = Altered(interpreter, lavapipe, change)
    result = check(sums(tmp_path), 0, device, CheckOptions(localise=False))
    assert result.verdict == verdict
    assert verdict != "shader-fault" or result.diagnosis.mistake == "precision"


def test_a_miscompiled_sum_in_f16_is_proved_at_its_instruction(lavapipe, tmp_path):
    result = run_one(sums(tmp_path), miscompiling(lavapipe, Change("OpFAdd", "OpFSub")))
    assert result.verdict == "driver-fault"
    assert (result.findings[-1].opcode, result.findings[-1].line) == ("OpFAdd", 8)


def test_a_race_outside_a_sample_is_not_held_against_the_driver(
    interpreter, lavapipe, tmp_path, monkeypatch
):
    monkeypatch.setattr(sampling, "BUDGET", 1)
    case, sample = sums(tmp_path, 40, races=True), CheckOptions(all_workgroups=False)
    device = Altered(
        interpreter, lavapipe, lambda y: np.where(np.arange(y.size), y, np.float32(1e6))
    )
    assert check(case, 0, device, sample).verdict == "invalid"
    alone = check(case, 0, interpreter, sample)
    assert (alone.verdict, alone.is_incomplete) == ("partial", False)
    assert alone.workgroups.interpreted < alone.workgroups.total == 40
