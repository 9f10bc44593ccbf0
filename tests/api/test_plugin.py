"""The pytest plugin, in a project of its own."""

import shutil
import subprocess
import sys

from tests.api.support import MAT_VEC
from tests.support import ROOT

CASES = """kind = "shader"
shader = "mat_vec.comp"
push = { k = 8 }
defines.FIRST = [0, 1]
buffers = { a.shape = [16, 8], x.shape = [8], y.reference = "a @ x" }
"""
TEST = """import numpy as np, pytest

@pytest.mark.parametrize("first", [0, 1])
def test_it(first, check_shader):
    check_shader("mat_vec.comp", push=[8], defines={"FIRST": first},
                 buffers={"a": np.ones((16, 8)), "x": np.ones(8)}, expect={"y": np.full(16, 8)})
"""


def pytest_in(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-v", "--coopcheck-device=lavapipe", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_case_files_are_tests_when_asked_and_a_failure_shows_the_report(tmp_path):
    shutil.copy(MAT_VEC, tmp_path)
    for name, text in {"a.toml": CASES, "other.toml": "name = 1", "test_a.py": TEST}.items():
        (tmp_path / name).write_text(text)
    assert "2 tests collected" in pytest_in(tmp_path, "--collect-only")
    said = pytest_in(tmp_path, "--coopcheck")
    assert "2 failed, 2 passed" in said
    assert "FIRST=0 PASSED" in said and "test_it[0] PASSED" in said
    assert "shader-fault  ops/a/" in said and "shader-fault  ops/mat_vec" in said
    assert "harness/coopcheck" not in said


def test_importing_it_loads_no_more():
    code = "import sys, coopcheck.plugin; print({'coopcheck.api', 'numpy'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "set()\n"
