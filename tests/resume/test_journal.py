"""A result outlives a kill only while all that it came from stays the same."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from coopcheck.loading.cases import load_cases
from coopcheck.model.result import Result
from coopcheck.resume.journal import Journal, Opened
from tests.reports.runs import RELEASED

OPENED = Opened("a device", "a compiler", 0, False)
CASE = """kind = "shader"
shader = "a.comp"
include = ["lib"]
buffers.x = { binding = 0, type = "f32", shape = [4], data = "x.npy" }
buffers.y = { binding = 1, type = "f32", shape = [4], reference = "x" }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lib").mkdir()
    Path("a.toml").write_text(CASE)
    Path("a.comp").write_text('#include "outer.glsl"')
    Path("lib/outer.glsl").write_text(
        '#if A\n#  include <inner.glsl>\n#endif\n#include "outer.glsl"'
    )
    Path("lib/inner.glsl").write_text("1")
    np.save("x.npy", np.zeros(4))


def left_after(edit, **how):
    """How many results are kept, and how many cases count as having been in flight."""
    [case] = load_cases([Path("a.toml")])
    killed = Journal(Path("out.json"), OPENED, False)
    killed.finished([case])
    killed.finishing(Result.of(case))
    killed.starting(case, True)
    edit()
    journal = Journal(Path("out.json"), OPENED, True, **how)
    return len(journal.finished(load_cases([Path("a.toml")]))), len(journal.in_flight)


@pytest.mark.parametrize(
    ("file", "text", "left"),
    [
        ("a.comp", "2", 0),
        ("lib/inner.glsl", "2", 0),
        ("outer.glsl", "is found before the one in lib", 0),
        ("x.npy", "2", 0),
        ("a.toml", f'expect = "invalid"\n{CASE}', 0),
        ("a.toml", f"# a comment\n{CASE}", 1),
        ("lib/inner.glsl", "1", 1),
        ("lib/unused.glsl", "2", 1),
    ],
)
def test_the_contents_of_each_file_count(file, text, left):
    assert left_after(lambda: Path(file).write_text(text)) == (left, left)


@pytest.mark.parametrize("how", [{"settings": {"ignore": ["shared-race"]}}, {"repeat": 20}])
def test_options_that_change_results_count(how):
    assert left_after(lambda: None, **how)[0] == 0


def test_a_journal_without_keys_keeps_what_read_no_file_of_the_users():
    shutil.copy(RELEASED / "unfinished.json.journal", ".")
    device = "llvmpipe (LLVM 23.1.1, 256 bits), driver llvmpipe 26.2.3"
    journal = Journal(Path("unfinished.json"), Opened(device, "glslang 16.6.0", 0, False), True)
    assert journal.in_flight == {"ops/cases/whole": False}
    kept = journal.finished(load_cases([RELEASED / "cases.toml"]))
    assert [result.id for result in kept] == ["gemm/cases/storage/n=7", "gemm/cases/storage/n=8"]
