"""coopcheck init"""

import shutil
import tomllib

import pytest

from coopcheck.api import BadInputError, load
from coopcheck.api.device import OpenDevice
from tests.api.support import MAT_VEC, source
from tests.capture.conftest import SOURCES, client, entries  # noqa: F401 (a fixture)
from tests.support import coopcheck

VARIED = source(
    """struct block_q8_0 { float16_t d; int8_t qs[32]; };
    layout(constant_id = 4) const float16_t GAIN = 1.5hf;
    layout(constant_id = 5) const bool ON = true;
    layout(buffer_reference) readonly buffer Row { int16_t v[]; };
    struct Step { uvec2 by; Row row; };
    layout(push_constant) uniform P { Step step; };
    layout(binding = 0) readonly buffer W { block_q8_0 w[]; };
    layout(binding = 0) readonly buffer W16 { uint16_t w_packed[]; };
    layout(set = 1, binding = 2) uniform U { float bias; int n; } u;
    layout(binding = 3) readonly buffer In { vec3 v[4]; } ins[2];
    layout(binding = 4) buffer Out { uint count; TYPE y[]; };
    layout(binding = 9) buffer Unused { float z[]; };""",
    "atomicAdd(count, 1); y[i] = w_packed[i] * u.bias * GAIN + ins[1].v[i].x"
    " + (ON ? step.row.v[step.by.x] : 0);",
)


def checked(file):
    return OpenDevice.on("lavapipe").check(*load(file))


def test_it_runs_once_its_marks_are_filled_in(tmp_path):
    shutil.copy(MAT_VEC, tmp_path / "my shader.comp")
    text = coopcheck("init", "my shader.comp", cwd=tmp_path).stdout
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(BadInputError, match=r'a.toml:5: groups: fill in the "\?"'):
        load(tmp_path / "a.toml")
    head, _, rest = text.partition("\n")
    for value in ("2", "8", "32, 8", "8", "32", '"a @ x"'):
        rest = rest.replace('"?"', value, 1)
    (tmp_path / "a.toml").write_text(f"{head}\n{rest}")
    result = checked(tmp_path / "a.toml")
    assert (result.verdict, result.elements) == ("pass", 32)


def test_all_that_the_shader_declares_is_there(tmp_path):
    (tmp_path / "a.comp").write_text(VARIED)
    arguments = ("init", "a.comp", "-DTYPE=double", "-I", ".", "-o", "cases/a.toml")
    assert coopcheck(*arguments, cwd=tmp_path).returncode == 0
    case = tomllib.loads((tmp_path / "cases" / "a.toml").read_text())
    assert (case["shader"], case["include"]) == ("../a.comp", [".."])
    assert (case["defines"], case["constants"]) == ({"TYPE": "double"}, {"GAIN": 1.5, "ON": True})
    assert case["push"] == {"step": {"by": ["?", "?"], "row": "&step_row"}}
    vectors = {"binding": 3, "type": "f32", "shape": [4, 3], "pitch": 4, "data": "exact"}
    assert case["buffers"] == {
        "w": {"binding": 0, "type": "Q8_0", "shape": ["?"], "data": "exact"},
        "ins_0": vectors | {"element": 0},
        "ins_1": vectors | {"element": 1},
        "count": {"type": "u32", "shape": [1], "data": "exact", "reference": "?"},
        "y": {"type": "f64", "shape": ["?"], "data": "exact", "reference": "?"},
        "u": {"set": 1, "binding": 2, "data": {"bias": "?", "n": "?"}},
        "step_row": {"type": "s16", "shape": ["?"], "data": "exact"},
    }
    again = coopcheck(*arguments, cwd=tmp_path)
    assert again.returncode == 2 and "is not overwritten" in again.stderr


def test_a_captured_dispatch_runs_against_edited_glsl(client, tmp_path):  # noqa: F811
    client.record(tmp_path / "capture", "simple", "aliased")
    first, aliased = (entry.id for entry in entries(tmp_path / "capture"))
    refused = coopcheck("init", "capture", "-o", "a.toml", cwd=tmp_path)
    assert refused.returncode == 2 and f"which of 2 dispatches: {first}" in refused.stderr

    shader = tmp_path / "step.comp"
    shader.write_text(text := (SOURCES / "step.comp").read_text())
    coopcheck("init", "capture", aliased, "-o", "a.toml", "--shader", "step.comp", cwd=tmp_path)
    assert checked(tmp_path / "a.toml").verdict == "pass"
    shader.write_text(text.replace("+ add", "- add"))
    assert checked(tmp_path / "a.toml").verdict == "shader-fault"
