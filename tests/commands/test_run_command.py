"""`run` and `diff` are never green on what they did not check, and name bad input."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.commands import testing as commands
from coopcheck.commands.diff import diff
from coopcheck.commands.run import RunCommand
from coopcheck.loading.results import read_run
from coopcheck.reports.files import as_json, claimed
from coopcheck.resume.journal import Journal
from tests.reports.runs import RELEASED, passed, run_of, skipped, wrong
from tests.support import COMMAND, coopcheck

SHADER = """#version 460
#extension GL_GOOGLE_include_directive : require
#include "value.glsl"
layout(local_size_x = 4) in;
layout(binding = 0) buffer Y { float y[]; };
void main() { y[gl_GlobalInvocationID.x] = VALUE; }
"""
CASE = """kind = "shader"
shader = "a.comp"
buffers.x = { binding = 1, type = "f32", shape = [4], data = [2, 2, 2, 2] }
buffers.y = { binding = 0, type = "f32", shape = [4], reference = "x" }
"""


@pytest.fixture
def folder(tmp_path, monkeypatch, lavapipe):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(commands, "open_target", lambda *_: lavapipe)
    Path("a.comp").write_text(SHADER)
    Path("value.glsl").write_text("#define VALUE 2.0\n")
    Path("a.toml").write_text(CASE)
    return tmp_path


def run(*paths, resume=False, baselines=(), **options):
    command = RunCommand(paths=list(map(Path, paths)), resume=resume, baselines=baselines)
    return command.run(commands.Options(workers=1, **options))


def test_resume_checks_again_what_an_edit_may_have_changed(folder, monkeypatch, capsys):
    monkeypatch.setattr(Journal, "__exit__", lambda *_: None)  # as if it had been killed
    options = {"json_path": Path("out.json"), "resume": True}
    assert [run("a.toml", **options) for _ in range(2)] == [0, 0]
    assert "Resuming with 1 case done." in capsys.readouterr().err
    Path("value.glsl").write_text("#define VALUE 3.0\n")
    assert run("a.toml", sarif_path=Path("out.sarif"), **options) == 1
    assert "0 cases done. 1 case changed" in capsys.readouterr().err
    results = json.loads(Path("out.sarif").read_text())["runs"][0]["results"]
    assert "error" in [each["level"] for each in results]


def test_require_hardware_counts_skipped_cases(folder):
    testing = commands.Testing(commands.Options(require="hardware"))
    with testing.reporting():
        testing.add(passed("a/a"))
        testing.add(skipped("a/b"))
    with pytest.raises(NothingTestedError, match="the hardware path of 1 case did not run"):
        testing.exit_code()


def written(folder, *runs):
    paths = [folder / f"{number}.json" for number in range(len(runs))]
    for path, each in zip(paths, runs, strict=True):
        path.write_bytes(as_json(each))
    return paths


def test_a_diff_with_an_incomplete_run_is_not_a_success(tmp_path):
    a, b = passed("a/a"), passed("a/b")
    whole, stopped, shard = run_of(a, b), run_of(a, selected=2), run_of(a, shard_count=2)
    for runs in ((whole, stopped), (stopped, run_of(a, wrong("a/b"))), (whole, shard)):
        with pytest.raises(NothingTestedError, match="the comparison is incomplete"):
            diff(written(tmp_path, *runs), None, None, False)
    assert diff(written(tmp_path, shard, shard), None, None, False) == 0
    assert diff(written(tmp_path, whole, run_of(wrong("a/a"), selected=2)), None, None, False) == 1


def test_escape_characters_in_a_result_file_do_not_reach_the_terminal(tmp_path, capsys):
    id = "a/\x1b]0;title\x07\x9b2J\u202e"
    diff(
        written(tmp_path, run_of(passed(id)), run_of(wrong(id), version="\x1b[2J")),
        None,
        None,
        False,
    )
    shown = capsys.readouterr().out
    assert "]0;title" in shown and all(line.isprintable() for line in shown.split("\n"))


def test_a_second_run_on_one_result_file_is_refused_and_spoils_nothing(folder):
    Path("out.json.journal").write_text("the first run's")
    with claimed([Path("out.json")]):
        done = coopcheck("run", "a.toml", "--device=interpreter", "--json", folder / "out.json")
    assert (done.returncode, "another run of coopcheck is writing it" in done.stderr) == (2, True)
    assert Path("out.json.journal").read_text() == "the first run's"
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize(
    "options",
    [
        {"json_path": Path("out"), "html_path": Path("sub/../out")},
        {"junit_path": Path("out"), "sarif_path": Path("out")},
        {"json_path": Path("out"), "junit_path": Path("out.journal")},
        {"html_path": Path("old.json"), "baselines": [Path("old.json")]},
    ],
)
def test_one_path_for_two_files_is_refused(options, folder):
    (folder / "sub").mkdir()
    shutil.copy(RELEASED / "results.json", "old.json")
    with pytest.raises(BadInputError, match="give each its own file"):
        run("a.toml", **options)


@pytest.mark.parametrize("resume", [False, True])
def test_a_journal_that_is_a_folder_is_refused(resume, folder):
    Path("out.json.journal").mkdir()
    with pytest.raises(BadInputError, match=r"out\.json\.journal: the journal needs an ordinary"):
        run("a.toml", json_path=Path("out.json"), resume=resume)


@pytest.mark.parametrize(("start", "said"), [(b"", "not JSON"), (b'{"a": "', "at most 3,000,000")])
def test_an_endless_stream_as_a_result_file_is_refused(start, said, tmp_path, monkeypatch):
    monkeypatch.setattr("coopcheck.loading.results.MAX_FILE_BYTES", 3_000_000)
    os.mkfifo(stream := tmp_path / "stream")

    def feed():
        with suppress(BrokenPipeError), stream.open("wb") as file:
            file.write(start)
            while True:
                file.write(b"y" * 2**16)

    threading.Thread(target=feed, daemon=True).start()
    with pytest.raises(BadInputError, match=said):
        read_run(stream)


def test_watch_checks_again_when_an_include_is_saved_or_appears(folder):
    Path("value.glsl").unlink()
    arguments = [*COMMAND, "run", "a.toml", "--watch", "--device=lavapipe"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(arguments, **pipes) as process:

        def one_round():
            lines = []
            while (line := process.stdout.readline()) and not line.startswith("Watching"):
                lines.append(line)
            return "".join(lines)

        try:
            assert "cannot find value.glsl" in one_round()
            Path("new").write_text("#define VALUE 2.0\n")
            Path("new").replace("value.glsl")
            assert "No findings" in one_round()
            Path("a.toml").write_text("kind = 1")
            assert "a.toml:1: kind:" in one_round()
        finally:
            process.terminate()


def test_lint_names_the_rule_and_writes_sarif_for_a_stand_in_device(folder):
    Path("a.comp").write_text(
        "#version 460\nlayout(local_size_x = 4) in;\nshared float s[1 << 15];\n"
        "layout(binding = 0) buffer Y { float y[]; };\nvoid main() { y[0] = s[int(y[1])]; }"
    )
    done = coopcheck("lint", "a.comp", "--as-device=mali", "--sarif=out.sarif")
    assert (done.returncode, "[unsupported]" in done.stdout) == (1, True)
    [result] = json.loads(Path("out.sarif").read_text())["runs"][0]["results"]
    assert result["ruleId"] == "unsupported"
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a.comp"
