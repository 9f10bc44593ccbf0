"""The programs of client/, captured on lavapipe and checked from end to end."""

import json
import re

import pytest

from coopcheck.capture.between import StoredRunChecks
from coopcheck.commands.run import RunCommand
from coopcheck.commands.testing import Options
from tests.dataflow.building import built_client
from tests.support import coopcheck

# For each faulty scenario: its dispatch that gets the finding, the rule, and words of the message.
# "{0}" stands for the number of the scenario's first dispatch.
READ_AFTER_WRITE = (1, "missing-barrier", "which dispatch {0} (scale")
FAULTS = {
    "no-barrier": (*READ_AFTER_WRITE, "No barrier lies between them"),
    "wrong-buffer": (*READ_AFTER_WRITE, "it is for another buffer"),
    "wrong-range": (*READ_AFTER_WRITE, "bytes 128 to 511", "it covers only bytes 0 to 127"),
    "two-submits": (*READ_AFTER_WRITE, "a separate submission orders nothing"),
    "scratch-reuse": (*READ_AFTER_WRITE, "write after read"),
    "overwrite": (*READ_AFTER_WRITE, "write after write"),
    "aliased-buffers": (*READ_AFTER_WRITE, "its source stages lack COMPUTE_SHADER"),
    "indirect-grid": (1, "missing-barrier", "dispatch {0} (plan", "lack DRAW_INDIRECT"),
    "by-address": (1, "missing-barrier", "which dispatch {0} (address"),
    "late-clear": (0, "missing-barrier", "vkCmdFillBuffer"),
    "never-written": (0, "unwritten-read"),
    "no-host-barrier": (0, "missing-host-barrier"),
    "staging-reuse": (0, "host-race", "vkCmdCopyBuffer"),
    "input-reuse": (0, "host-race", "dispatch {0} (scale"),
    "aliased-bindings": (0, "buffer-race"),
    "short-range": (0, "out-of-bounds"),
    "short-push": (0, "unset-push-constant", "factor"),
    "huge-grid": (0, "grid-limit", "65,536"),
    "second-version": (*READ_AFTER_WRITE, "its destination stages lack COMPUTE_SHADER"),
    "in-secondary": (*READ_AFTER_WRITE, "its source stages lack COMPUTE_SHADER"),
    "early-event": (*READ_AFTER_WRITE, "an event that was set before"),
    "semaphore-stage": READ_AFTER_WRITE,
}


@pytest.fixture(scope="module")
def client(tmp_path_factory, compiler):
    return built_client(tmp_path_factory, compiler)


def captured(client, folder, *arguments):
    """The process, and for each scenario the number of its first dispatch and its results."""
    options = ("-o", folder / "capture", "--device", "lavapipe", "--json", folder / "results.json")
    done = coopcheck("capture", *options, "--", client, *arguments)
    cases, first, scenarios = read_cases(folder / "results.json"), 0, {}
    for name, count in re.findall(r"^scenario (\S+) (\d+)", done.stdout, re.M):
        scenarios[name] = first, cases[first : first + int(count)]
        first += int(count)
    assert first == len(cases) > 0
    return done, scenarios


def read_cases(path):
    return json.loads(path.read_text("utf-8"))["cases"]


@pytest.fixture(scope="module")
def faulty(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    return folder, *captured(client, folder, "faulty")


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_found_at_its_dispatch(name, faulty):
    index, rule, *words = FAULTS[name]
    first, cases = faulty[2][name]
    found = [(at, each) for at, case in enumerate(cases) for each in case["findings"]]
    assert {(at, each["rule"]) for at, each in found} == {(index, rule)}
    assert all(each.format(first) in found[0][1]["message"] for each in words)
    assert cases[index]["verdict"] == ("pass" if rule == "missing-host-barrier" else "invalid")


def test_a_hazard_names_the_lines_of_both_shaders(faulty):
    _, done, scenarios = faulty
    [finding] = scenarios["no-barrier"][1][1]["findings"]
    assert (finding["line"], finding["related"][0]["line"]) == (12, 12)
    assert done.returncode == 1
    assert "No barrier lies between them" in done.stdout


def test_correct_programs_get_no_finding(client, tmp_path):
    done, scenarios = captured(client, tmp_path, "fixed")
    assert FAULTS.keys() < scenarios.keys()
    for name, (_, cases) in scenarios.items():
        assert [(case["verdict"], case["findings"]) for case in cases] == [("pass", [])] * len(
            cases
        ), name
    assert done.returncode == 0


def test_a_stored_capture_gives_the_same_findings_and_they_can_be_ignored(faulty, tmp_path):
    def findings(path):
        return [(case["id"], each) for case in read_cases(path) for each in case["findings"]]

    folder, path = faulty[0], tmp_path / "again.json"
    options = ("--device", "interpreter", "--ignore", "host-race:scale", "--json", path)
    assert coopcheck("run", folder / "capture", *options).returncode == 1
    expected = findings(folder / "results.json")
    for _, each in expected:
        each["level"] = "note" if each["rule"] == "host-race" else each["level"]
    assert findings(path) == expected


def test_a_resumed_run_still_checks_between_dispatches(faulty, tmp_path, monkeypatch):
    first, _ = faulty[2]["no-barrier"]
    patterns = [f"capture/{first:06}", f"capture/{first + 1:06}"]
    command = RunCommand(paths=[faulty[0] / "capture"], patterns=patterns, resume=True)
    options = Options(device="interpreter", json_path=tmp_path / "results.json", workers=1)

    def interrupt(*_):
        raise KeyboardInterrupt

    # By then both dispatches are in the journal, and each has passed on its own.
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(StoredRunChecks, "finish", interrupt)
        command.run(options)
    assert (tmp_path / "results.json.journal").exists()
    assert command.run(options) == 1
    findings = read_cases(options.json_path)[1]["findings"]
    assert "missing-barrier" in [each["rule"] for each in findings]


def test_a_dispatch_that_is_left_out_leads_to_no_finding(faulty):
    first, _ = faulty[2]["indirect-grid"]
    only = ("-k", f"capture/{first + 1:06}")
    done = coopcheck("run", faulty[0] / "capture", "--device", "interpreter", *only)
    assert "missing-barrier" not in done.stdout and "unwritten-read" not in done.stdout
    assert "The checks between dispatches leave out" in done.stdout


def test_why_goes_back_through_dispatches_and_copies(client, tmp_path):
    steps = ("scale in1 a", "scale in2 a count=4", "copy a b", "reverse b c", "wave c d")
    folder = tmp_path / "capture"
    coopcheck("capture", "-o", folder, "--no-check", "--", client, "steps", *steps)
    lines = coopcheck("why", folder, 3, "--at", 7).stdout.splitlines()
    sources = [re.sub(r" = \S+|\.comp-\w+", "", line) for line in lines if "comes from" in line]
    # The second dispatch has all of that buffer bound, but stores to only four elements.
    assert sources == [
        "binding 0[7] comes from capture/000002-reverse.",
        "binding 0[120] comes from capture/000000-scale, through vkCmdCopyBuffer after dispatch 1.",
        "binding 0[120] comes from the host.",
    ]
    assert coopcheck("why", folder, 9).returncode == 2
