"""Cases with a reference shader, with earlier passes, and with the user's own callback."""

import numpy as np
import pytest

import coopcheck
from tests.mutants import edited
from tests.support import coopcheck as command
from tests.support import run_to_json

HEAD = """#version 450
layout(local_size_x = 8) in;
layout(push_constant) uniform Sizes { uint m; uint k; };
"""
A_AND_X = """layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer X { float x[]; };
"""
PLAIN = f"""{HEAD}{A_AND_X}layout(binding = 2) writeonly buffer Y {{ float y[]; }};
void main() {{
    uint row = gl_GlobalInvocationID.x;
    if (row >= m) return;
    float sum = 0;
    for (uint i = 0; i < k; ++i) sum += a[row * k + i] * x[i];
    y[row] = sum;
}}
"""
# One row to a workgroup, with other bindings. SKIP drops the terms after the last full step.
STRIDED = f"""{HEAD}layout(binding = 0) writeonly buffer Y {{ float y[]; }};
layout(binding = 1) readonly buffer A {{ float a[]; }};
layout(binding = 2) readonly buffer X {{ float x[]; }};
shared float parts[8];
void main() {{
    uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
    float sum = 0;
    for (uint i = lane; i < (SKIP == 1 ? k / 8 * 8 : k); i += 8) sum += a[row * k + i] * x[i];
    parts[lane] = sum;
    barrier();
    for (uint i = 1; i < 8; ++i) sum += parts[i];
    if (lane == 0) y[row] = sum;
}}
"""
SPLIT = f"""{HEAD}{A_AND_X}layout(binding = 2) writeonly buffer P {{ float partial[]; }};
void main() {{
    uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
    float sum = 0;
    for (uint i = lane; i < k; i += 8) sum += a[row * k + i] * x[i];
    partial[row * 8 + lane] = sum;
}}
"""
REDUCE = f"""{HEAD}layout(binding = 0) readonly buffer P {{ float partial[]; }};
layout(binding = 1) writeonly buffer Y {{ float y[]; }};
void main() {{
    uint row = gl_GlobalInvocationID.x;
    if (row >= m) return;
    float sum = 0;
    for (uint i = 0; i < PARTS; ++i) sum += partial[row * 8 + i];
    y[row] = sum;
}}
"""
BUFFERS = """
m = 5
push = { m = "m", k = "k" }
buffers.a = { shape = ["m", "k"] }
buffers.x = { shape = ["k"] }
"""


def run(folder, keys):
    for name, text in {
        "plain": PLAIN,
        "strided": STRIDED,
        "split": SPLIT,
        "reduce": REDUCE,
    }.items():
        (folder / f"{name}.comp").write_text(text)
    (folder / "case.toml").write_text(f'kind = "shader"\n{BUFFERS}{keys}')
    _, cases = run_to_json(folder, folder / "case.toml")
    return {case_id.split("/")[-1]: case for case_id, case in cases.items()}


def test_a_kernel_is_held_against_the_old_one_over_a_sweep(tmp_path):
    keys = """
        shader = "strided.comp"
        reference_shader = { shader = "plain.comp", groups = ["ceil(m / 8)"] }
        groups = ["m"]
        k = [64, 8193]
        defines = { SKIP = [0, 1] }
        buffers.y = { shape = ["m"], output = true }
    """
    cases = run(tmp_path, keys)
    assert {name: case["verdict"] for name, case in cases.items()} == {
        "defines.SKIP=0,k=64": "pass",
        "defines.SKIP=0,k=8193": "pass",
        "defines.SKIP=1,k=64": "pass",
        "defines.SKIP=1,k=8193": "shader-fault",
    }
    [first, *_] = cases["defines.SKIP=1,k=8193"]["disagreements"][0]["first"]
    assert "reference shader" in first["values"]


@pytest.mark.parametrize(
    "reference",
    [
        'buffers.y = { reference = "a @ x" }',
        'buffers.y = { shape = ["m"], output = true }\nreference_shader = "plain.comp"',
    ],
)
def test_passes_share_their_buffers(reference, tmp_path):
    keys = """
        shader = "reduce.comp"
        earlier_passes = [{ shader = "split.comp", groups = ["m"] }]
        k = 100
        defines = { PARTS = [7, 8] }
        buffers.partial = { shape = ["m", 8], output = true }
    """
    short, whole = run(tmp_path, keys + reference).values()
    assert (short["verdict"], whole["verdict"]) == ("shader-fault", "pass")
    assert whole["workgroups"]["interpreted"] == 5 + 1


def check(shader, **settings):
    rng = np.random.default_rng(0)
    buffers = {"a": rng.random((5, 40), np.float32), "x": rng.random(40, np.float32)}
    push = {"m": 5, "k": 40}
    found = coopcheck.check(shader, buffers=buffers, push=push, device="lavapipe", **settings)
    return found, buffers["a"] @ buffers["x"]


def test_the_api_takes_both():
    found, product = check(
        REDUCE,
        defines={"PARTS": 8},
        earlier_passes=[{"shader": SPLIT, "groups": 5}],
        reference=PLAIN,
        outputs={"partial": (5, 8), "y": 5},
    )
    assert found.verdict == "pass"
    assert found.outputs["y"] == pytest.approx(product)


def test_an_error_in_the_reference_shader_is_not_passed_over():
    found, _ = check(PLAIN, reference=PLAIN.replace("row >= m", "row > m"), outputs={"y": 5})
    assert found.verdict == "invalid"
    assert "in the reference shader" in found.findings[0].context


def test_a_reference_that_is_implementation_defined_gives_no_pass():
    unjudged = PLAIN.replace("y[row] = sum;", "y[row] = sum * 0.1 * 10.0 == sum ? 1 : 2;")
    found, _ = check(PLAIN.replace("= sum;", "= 1;"), reference=unjudged, outputs={"y": 5})
    assert (found.verdict, bool(found)) == ("partial", False)


def test_a_missing_reference_shader_is_named(tmp_path):
    (tmp_path / "plain.comp").write_text(PLAIN)
    keys = 'shader = "plain.comp"\nreference_shader = "Old.comp"\nbuffers.y = { output = true }'
    (tmp_path / "case.toml").write_text(f'kind = "shader"\n{keys}')
    done = command("run", tmp_path / "case.toml")
    assert done.returncode == 2
    assert "case.toml:3: reference_shader: no such file" in done.stderr
    assert "Old.comp" in done.stderr


def test_a_decode_case_takes_a_format_of_the_users_own(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "BLOCK = [('d', '<f2'), ('qs', 'i1', 32)]\n"
        "def decode(raw):\n"
        "    blocks = raw.view(BLOCK)[:, 0]\n"
        "    return blocks['d'][:, None].astype('f4') * blocks['qs']\n"
    )
    (tmp_path / "right.glsl").write_text(edited("formats/q8_0.glsl", "[index]", "[index]"))
    (tmp_path / "wrong.glsl").write_text(edited("formats/q8_0.glsl", "[index]", "[index ^ 1]"))
    (tmp_path / "case.toml").write_text(
        'kind = "decode"\ncallback = ["right.glsl", "wrong.glsl"]\nformat = "mine"\n'
        'decoder = "mine.py"\nblock_bytes = 34\nblock_values = 32\n'
    )
    _, cases = run_to_json(tmp_path, tmp_path / "case.toml")
    right, wrong = cases.values()
    assert (right["verdict"], wrong["verdict"]) == ("software-only", "shader-fault")
    assert wrong["diagnosis"]["fields"] == ["qs"]
