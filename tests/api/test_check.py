"""import coopcheck"""

import dataclasses
import subprocess
import sys

import numpy as np
import psutil
import pytest
from msgspec.structs import replace
from numpy.random import RandomState

import coopcheck
from coopcheck.api.device import OpenDevice
from coopcheck.base.resources import CASES, SHADERS
from coopcheck.model.jobs import Shader
from coopcheck.numerics.formats import FORMATS
from tests.api.support import MAT_VEC, A, X, mat_vec, small
from tests.support import ROOT

SCRIPT = """
import numpy as np, coopcheck
a, x = np.random.rand(64, 512).astype(np.float32), np.random.rand(512).astype(np.float32)
result = coopcheck.check("mat_vec.comp", groups=(4,), push={"k": 512},
                         buffers={"a": a, "x": x}, expect={"y": a @ x})
assert result.verdict == "pass" and not result.findings, result
assert np.allclose(result.outputs["y"], a @ x, 1e-4)
"""


def test_a_plain_script_needs_no_guard_and_prints_nothing(tmp_path):
    (tmp_path / "script.py").write_text(f"import sys; sys.path.append({str(ROOT)!r}){SCRIPT}")
    command = [sys.executable, "-W", "error", tmp_path / "script.py"]
    done = subprocess.run(command, cwd=MAT_VEC.parent, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("keys", [("A", "X", "Y"), (0, 1, 2), ((0, 0), "x", np.int64(2))])
def test_any_key_and_any_order_in_memory(keys):
    a, x, y = keys
    result = mat_vec(buffers={a: np.asfortranarray(A), x: X.repeat(2)[::2]}, expect={y: A @ X})
    assert result and result.elements == 64
    assert result.outputs[y].dtype == np.float32
    np.testing.assert_allclose(result.outputs[y], A @ X, atol=1e-4)


def test_a_wrong_shader_is_false_and_reads_as_its_report():
    result = mat_vec(defines={"FIRST": 1})
    assert (bool(result), result.verdict) == (False, coopcheck.Verdict.SHADER_FAULT)
    assert str(result).startswith("shader-fault  ops/mat_vec")
    np.testing.assert_allclose(result.outputs["y"], A[:, 1:] @ X[1:], atol=1e-4)
    assert mat_vec(defines={"FIRST": 1}, tolerance=1)


def test_an_edit_is_seen_by_the_worker_that_stays(tmp_path):
    file, text = tmp_path / "a.comp", MAT_VEC.read_text()
    file.write_text(text)
    assert mat_vec(file)
    [worker] = OpenDevice.on("lavapipe")._spare
    file.write_text(text.replace("+=", "-="))
    assert not mat_vec(file)
    assert OpenDevice.on("lavapipe")._spare == [worker]

    psutil.Process(worker._process.pid).kill()
    worker._process.wait()
    assert mat_vec()


def test_a_driver_that_ends_its_process_is_a_verdict(monkeypatch, lavapipe):
    crashing = OpenDevice(dataclasses.replace(lavapipe, setup=replace(lavapipe.setup, index=99)))
    monkeypatch.setattr(OpenDevice, "on", lambda *_: crashing)
    result = mat_vec()
    assert (bool(result), result.verdict, result.outputs) == (False, "crash", {})
    assert "is no longer there" in str(result)


def test_spirv_bytes_and_an_output_with_no_reference(compiler):
    result = mat_vec(compiler.compile(Shader(str(MAT_VEC))), expect={}, outputs={"y": (8, 8)})
    assert result
    np.testing.assert_allclose(result.outputs["y"], (A @ X).reshape(8, 8), atol=1e-4)


def test_in_place_with_a_constant_and_an_include(tmp_path):
    (tmp_path / "step.glsl").write_text("layout(constant_id = 3) const int16_t STEP = 1s;")
    declarations = '#include "step.glsl"\nlayout(binding = 0) buffer B { int16_t v[]; };'
    settings = {"include": tmp_path, "constants": {"STEP": -3}, "buffers": {"v": [1, 2, 3, 4]}}
    result = small(declarations, "v[i] += STEP;", expect={"v": [-2, -1, 0, 1]}, **settings)
    assert result and result.outputs["v"].dtype == np.int16


def test_quantized_data_as_bytes_or_with_its_format():
    blocks = FORMATS["q8_0"].draw(RandomState(0), 4, exact=True)
    declarations = """struct Q { float16_t d; int8_t qs[32]; };
        layout(binding = 0) readonly buffer W { Q w[]; };
        layout(binding = 1) buffer Y { float y[]; };"""
    body = "y[i] = float(w[i].d) * float(w[i].qs[5]);"
    due = FORMATS["q8_0"].decode(blocks)[:, 5]
    assert small(declarations, body, buffers={"w": blocks}, expect={"y": due})
    named = coopcheck.Buffer(type="Q8_0", data=blocks.view(np.uint8).reshape(4, 34))
    result = small(declarations, body, buffers={"w": named}, expect={"y": "w[:, 5]"})
    assert result and result.outputs["y"].tolist() == due.tolist()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"buffers": {"aa": A, "x": X}}, "buffers: aa.*did you mean a?"),
        ({"buffers": {"a": A, 0: A, "x": X}}, "two of them have binding 0"),
        ({"buffers": {"a": [[1], [2, 3]], "x": X}}, "a: no array"),
        ({"buffers": {"a": object(), "x": X}}, "not an array of numbers"),
        ({"buffers": {"a": A[:0], "x": X}}, "a: the array is empty"),
        ({"buffers": {1.5: A}}, "1.5 is not a name"),
        ({"buffers": {"a": A, "x": X, "y": np.zeros(63)}}, r"y: the array has shape \(64,\)"),
        ({"expect": {}}, "name an output"),
        ({"expect": {}, "outputs": ["y"]}, "y: give its `shape`"),
        ({"push": None}, "push: no value for k"),
        ({"groups": (1, 2, 3, 4)}, "groups: .* is not allowed"),
        ({"ignore": "typo"}, "ignore: "),
        ({"subgroup_size": [3]}, "subgroup_size: "),
        ({"entry": "other"}, "`entry` may be main"),
        ({"defines": {"FIRST": "oops"}}, r"mat_vec.comp:15.*oops"),
        ({"shader": "absent.comp"}, "absent.comp: No such file"),
    ],
)
def test_bad_input_raises_with_the_cause(changes, said):
    with pytest.raises(coopcheck.BadInputError, match=said):
        mat_vec(**changes)


def test_an_input_is_not_rounded_to_half_precision_unasked():
    shader = "layout(binding = 0) buffer B { float16_t v[]; };", "v[i] *= 2.0hf;"
    with pytest.raises(coopcheck.BadInputError, match=r"cannot hold 0.1; round it first"):
        small(*shader, buffers={"v": [0.1] * 4}, expect={"v": 0.2})
    assert small(*shader, buffers={"v": np.float16([0.1] * 4)}, expect={"v": 0.2})


def test_load_and_run(capfd):
    cases = coopcheck.load(CASES / "gemm")[:2]
    run = coopcheck.run(cases, device="lavapipe", workers=1)
    assert [result.id for result in run.cases] == [case.id for case in cases]
    assert run.is_complete and not run.findings and run.cases[0].elements
    assert capfd.readouterr() == ("", "")
    with pytest.raises(coopcheck.BadInputError, match="init"):
        coopcheck.run(SHADERS / "gemm" / "simple.comp")
