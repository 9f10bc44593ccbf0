"""A command runs no stranger's Python, overwrites no input, and survives a dead stdout."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from coopcheck.base.errors import BadInputError
from coopcheck.base.resources import CASES
from coopcheck.commands.lint import lint
from coopcheck.commands.repro import repro
from coopcheck.commands.run import RunCommand
from coopcheck.commands.testing import Options
from coopcheck.commands.why import why
from coopcheck.loading.cases import load_cases
from coopcheck.loading.lookup import case_of
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.reports.files import as_json, check_writable
from coopcheck.repro.folder import write_files
from coopcheck.resume.inputs import Inputs
from tests.reports.runs import run_of, wrong
from tests.support import COMMAND, ROOT, coopcheck

SHADER = """#version 460
#extension GL_GOOGLE_include_directive : require
#include "value.h"
layout(local_size_x = 4) in;
layout(binding = 0) buffer Y { float y[]; };
void main() { y[gl_GlobalInvocationID.x] = VALUE; }
"""
PLAIN = """kind = "shader"
shader = "a.comp"
buffers.y = { binding = 0, type = "f32", shape = [4], output = true }
buffers.x = { binding = 1, type = "f32", shape = [4], data = "a.bin" }
"""
WITH_PYTHON = {
    "index": 'kind = "gemm"\nm = 4\nn = 4\nk = 4\na_index = "mine.glsl"',
    "decoder": PLAIN + 'buffers.w = { decoder = "mine.py:f", block_bytes = 4, block_values = 1 }',
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.comp").write_text(SHADER)
    Path("value.h").write_text("#define VALUE 2.0\n")
    Path("a.bin").write_bytes(bytes(16))
    Path("a.toml").write_text(PLAIN)
    Path("mine.glsl").write_text("uint index(uint r, uint c, uint m, uint n) { return r*n + c; }")
    Path("mine.py").write_text("open('ran', 'w').close()\nindex = lambda r, c, m, n: r*n + c")


@pytest.mark.parametrize("text", WITH_PYTHON.values(), ids=WITH_PYTHON)
def test_python_needs_consent_unless_its_case_file_is_named(text):
    Path("a.toml").write_text(text)
    with pytest.raises(BadInputError, match=r"a\.toml:1: .* the Python file .*mine\.py, "):
        load_cases([Path()])
    [case] = load_cases([Path("a.toml")])
    assert load_cases([Path()], allow_python=True) == load_cases([Path(), Path("a.toml")]) == [case]

    result, sent = Result.of(case, verdict=Verdict.SHADER_FAULT), Path("sent.json")
    sent.write_bytes(as_json(run_of(result)))
    with pytest.raises(BadInputError, match="--allow-python"):
        why(sent, case.id, None, offline=True)
    with pytest.raises(BadInputError, match="--allow-python"):
        repro(sent, case.id, Path("out"), None, Options())
    assert case_of(result, sent, allow_python=True).parameters == case.parameters
    assert not Path("ran").exists()


@pytest.mark.parametrize("kind", [{}, {"kind": "callback"}])
def test_the_reference_of_a_decode_result_needs_consent_too(kind):
    reference = {"file": "mine.py", "function": "f", "block_bytes": 4, "block_values": 1}
    stated = {"file": "a.comp", "format_name": "mine", "reference": reference} | kind
    with pytest.raises(BadInputError, match=r"mine\.py"):
        case_of(wrong(case=stated), Path("sent.json"))


def test_the_flag_lets_a_folders_python_run():
    Path("a.toml").write_text(WITH_PYTHON["index"])
    done = coopcheck("run", ".", "--allow-python", "--device=interpreter")
    assert (done.returncode, Path("ran").exists()) == (0, True)


def test_built_in_python_and_cases_without_any_need_no_consent():
    assert len(load_cases([Path()])) == 1
    built_in = load_cases([CASES / "gemm/index"])
    assert any(case.parameters.a_index for case in built_in)


def test_the_guard_knows_every_place_that_runs_a_users_python():
    """A new place needs its key in loading/consent.py."""
    sources = (ROOT / "harness").rglob("*.py")
    runners = {file.name for file in sources if "runpy" in file.read_text(encoding="utf-8")}
    assert runners == {"index_function.py", "custom.py"}


def test_an_edit_of_the_numpy_twin_changes_the_key_that_resume_compares():
    Path("a.toml").write_text(WITH_PYTHON["index"])
    [case] = load_cases([Path("a.toml")])
    before = Inputs().key(case)
    assert Inputs().key(case) == before
    Path("mine.py").write_text("index = lambda r, c, m, n: c")
    assert Inputs().key(case) != before


@pytest.mark.parametrize("victim", ["a.bin", "value.h", "case.txt", "link"])
@pytest.mark.parametrize("option", ["json_path", "html_path"])
def test_a_report_never_replaces_an_input(victim, option):
    Path("a.toml").rename("case.txt")
    Path("link").symlink_to("a.bin")
    before = Path(victim).read_bytes()
    with pytest.raises(BadInputError, match="reads that file"):
        RunCommand(paths=[Path("case.txt")]).run(Options(**{option: Path(victim)}))
    assert Path(victim).read_bytes() == before


def test_lint_does_not_replace_an_include():
    with pytest.raises(BadInputError, match="reads that file"):
        lint(Path("a.comp"), [], [], [], Options(sarif_path=Path("value.h")))


def test_a_report_may_lie_in_a_capture_but_not_replace_a_part_of_it():
    Path("bug/contents").mkdir(parents=True)
    Path("bug/capture.jsonl").touch()
    check_writable(Path("bug/results.json"))
    for part in ("bug/capture.jsonl", "bug/contents/00.zst", "new/capture.jsonl"):
        with pytest.raises(BadInputError, match="belongs to a capture"):
            check_writable(Path(part))


def run_into(stdout, *arguments):
    command = [*COMMAND, "run", "a.toml", "--device=lavapipe", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120)


def verdicts():
    return [case["verdict"] for case in json.loads(Path("out.json").read_text())["cases"]]


def test_a_closed_pipe_loses_no_results():
    reading, writing = os.pipe()
    os.close(reading)
    with_file, without = run_into(writing, "--json=out.json"), run_into(writing)
    os.close(writing)
    assert (with_file.returncode, with_file.stderr, verdicts()) == (0, "", ["pass"])
    assert (without.returncode, without.stderr) == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported_and_loses_no_results():
    with Path("/dev/full").open("w") as full:
        done = run_into(full, "--json=out.json")
    assert done.stderr == "coopcheck: cannot write to standard output: No space left on device\n"
    assert (done.returncode, verdicts()) == (2, ["pass"])


def test_a_reproducers_readme_keeps_no_terminal_escapes():
    write_files(Path("out"), {"README.md": "a\x1b]0;title\x07\nb"})
    assert Path("out/README.md").read_text(encoding="utf-8") == "a\ufffd]0;title\ufffd\nb"


def test_an_empty_list_of_features_is_one_case_with_none():
    """`init` writes that for a program that enabled no features."""
    Path("a.toml").write_text(PLAIN + "features = []")
    [case] = load_cases([Path("a.toml")])
    assert case.parameters.features == ()
