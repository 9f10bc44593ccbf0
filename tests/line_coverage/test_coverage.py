"""The lines that no case reached are named, and --coverage counts lines and branches."""

import pytest

from tests.support import coopcheck

SHADER = """#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Y { uint y[]; };
layout(push_constant) uniform P { uint mode; } p;
void main() {
    uint i = gl_GlobalInvocationID.x;
    y[i] = i;
    if (gl_WorkGroupID.x == 1)
        y[i] += 1;
    switch (p.mode) {
    case 7:
        if (i > 5)
            y[i] = 0;
        break;
    }
}
"""
CASE = """
kind = "shader"
shader = "a.comp"
groups = [3]
push = { mode = MODE }
buffers.y = { shape = [12], output = true }
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "a.comp").write_text(SHADER)
    for mode in "07":
        (tmp_path / f"mode{mode}.toml").write_text(CASE.replace("MODE", mode))
    return lambda *given: coopcheck(
        "run", *given, "--device", "lavapipe", "--workers", 1, cwd=tmp_path
    )


def test_unreached_lines_are_named_by_default(run):
    done = run("mode0.toml")
    # Only the middle workgroup reaches line 9.
    assert "a.comp:12: note: no case of this run reached lines 12 to 14, so" in done.stdout
    assert done.returncode == 0 and done.stdout.endswith("No findings. 1 note.\n")


def test_a_line_that_any_case_reaches_is_not_named(run):
    assert run("mode0.toml", "mode7.toml").stdout.endswith("No findings.\n")


def test_lcov_has_the_counts_of_lines_and_branches(run, tmp_path):
    done = run("mode0.toml", "--coverage", "a.info")
    records = (tmp_path / "a.info").read_text().splitlines()
    assert f"SF:{tmp_path / 'a.comp'}" in records
    assert {"DA:7,12", "DA:9,4", "DA:13,0", "LF:9", "LH:6"} <= set(records)
    branches = [each.removeprefix("BRDA:") for each in records if each.startswith("BRDA:")]
    assert branches == ["8,0,0,4", "8,0,1,8", "10,0,0,12", "10,0,1,0", "12,0,0,-", "12,0,1,-"]
    assert "The cases reached 6 of 9 shader lines, and 3 of 6 branches." in done.stdout


def test_every_pass_of_a_case_counts(run, tmp_path):
    earlier = 'earlier_passes = [{ shader = "a.comp", push = { mode = 7 } }]'
    (tmp_path / "two.toml").write_text(CASE.replace("MODE", "0") + earlier)
    done = run("two.toml")
    assert done.stdout.endswith("No findings.\n"), done.stdout + done.stderr


def test_the_file_never_replaces_an_input(run, tmp_path):
    assert run("mode0.toml", "--coverage", "a.comp").returncode == 2
    assert (tmp_path / "a.comp").read_text() == SHADER
