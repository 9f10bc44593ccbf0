"""`why` shows the branches that led to a store, and the whole path of an invocation."""

import pytest

from coopcheck.why.printf import formatted
from tests.mutants import edited
from tests.support import coopcheck

SHADER = """#version 450
#extension GL_EXT_debug_printf : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { uint count; } p;
void put(uint at) {
    if (x[at] > 2.0)
        y[at] = x[at];
    else
        y[at] = -1.0;
}
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= p.count) return;
    f16vec2 pair = f16vec2(i, -0.5);
    int64_t wide = int64_t(i) - 5000000000l;
    if (i == 5)
        debugPrintfEXT("i = %u, pair = %.1v2f, wide = %ld\\n", i, vec2(pair), wide);
    for (uint j = 0; j < 3; ++j)
        put(3 * i + j);
}
"""
CASE = """
kind = "shader"
shader = "a.comp"
groups = [2]
push = { count = 6 }
buffers.x = { shape = [18], data = "arange(18)" }
buffers.y = { shape = [18], output = true }
"""


@pytest.fixture(scope="module")
def why(tmp_path_factory):
    folder = tmp_path_factory.mktemp("why")
    (folder / "a.comp").write_text(SHADER)
    (folder / "a.toml").write_text(CASE)
    done = coopcheck("run", "a.toml", "--device", "interpreter", "--json", "r.json", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return lambda *options: coopcheck("why", "r.json", "ops/a", *options, cwd=folder)


def test_only_the_deciding_branches_of_the_right_iteration_are_shown(why):
    shown = why("--at", 16).stdout.partition("These steps led to the store:\n")[2]
    assert [line.strip() for line in shown.splitlines()] == [
        "a.comp:16: if (i >= p.count) return;",
        "false, with i = 5, p.count = 6",
        "a.comp:21: for (uint j = 0; j < 3; ++j)",
        "true, with j = 1",
        "a.comp:22: put(3 * i + j);",
        "calls put",
        "a.comp:9: if (x[at] > 2.0)",
        "true, with x[16] = 16",
        "a.comp:10: y[at] = x[at];",
        "y[16] = 16",
    ]


def test_a_path_has_every_store_and_what_was_printed(why):
    told = why("--invocation", 1, "--workgroup", 1).stdout
    assert told.startswith("The path of invocation 1 of workgroup (1, 0, 0):")
    steps = [line.strip() for line in told.splitlines()]
    assert "prints: i = 5, pair = 5.0, -0.5, wide = -4999999995" in steps
    assert "pair = (5, -0.5)" in steps and "false, with j = 3" in steps
    assert [each for each in steps if each.startswith("y[")] == [
        f"y[{n}] = {n}" for n in (15, 16, 17)
    ]


def test_without_a_number_it_is_the_path_of_the_storing_invocation(why):
    told = why("--at", 1, "--invocation").stdout
    assert told.startswith("The path of invocation 0 of workgroup (0, 0, 0):")
    assert "y[1] = -1" in told and "prints:" not in told


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--invocation", 4), "the invocations 0 to 3"),
        (("--invocation", 0, "--workgroup", "0,1"), "outside the grid"),
        (("--workgroup", 1), "needs --invocation"),
    ],
)
def test_an_invocation_that_does_not_exist_is_refused(why, options, said):
    done = why(*options)
    assert done.returncode == 2 and said in done.stderr


def test_conversions_follow_c():
    values = [(-1,), (255,), (1.5, 2.0)]
    assert formatted("%u %#06x 9%% %v2g %d", values) == "4294967295 0x00ff 9% 1.5, 2 %d"


def test_why_takes_the_results_of_decode(tmp_path):
    (tmp_path / "mine.glsl").write_text(edited("formats/q4_0.glsl", "& 15", "& 7"))
    options = ("--format", "q4_0", "--device", "interpreter", "--json", "r.json")
    assert coopcheck("decode", "mine.glsl", *options, cwd=tmp_path).returncode == 1
    done = coopcheck("why", "r.json", "decode/q4_0/decode", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "mine.glsl:" in done.stdout and "* 4) & 7;" in done.stdout
    assert "In the run: numpy" in done.stdout and "differ from those" not in done.stdout
