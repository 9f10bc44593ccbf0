"""`diff` on two captures of a small program, whose dispatches each test spells out."""

import json
import shutil
from itertools import count

import pytest

from coopcheck.capture.launch import Selection
from coopcheck.capture.session import CaptureSession
from coopcheck.compare.captures import compare
from tests.dataflow.building import built_client
from tests.support import coopcheck

GOOD = (
    "scale in1 a factor=1.5",
    "wave a b factor=1",
    "reverse b c",
    "add in2 c",
    "scale c d factor=3 count=96",
    "wave d out factor=1 count=96",
)
# The same work with two steps fused, 16-bit rounding, and a copy on the way.
OTHER_KERNELS = (
    "wave in1 b factor=1.5",
    "reverse b staging",
    "copy staging c",
    "add in2 c",
    "rough c d factor=3 count=96",
    "wave d out factor=1 count=96",
)


def edited(index, step, steps=GOOD):
    return (*steps[:index], step, *steps[index + 1 :])


@pytest.fixture(scope="module")
def record(tmp_path_factory, compiler, lavapipe):
    client, base = str(built_client(tmp_path_factory, compiler)), tmp_path_factory.mktemp("runs")
    folders, numbers = {}, count()

    def record(steps, mode="steps", **selection):
        key = (mode, *steps, *selection.items())
        if key not in folders:
            folders[key] = base / f"run {next(numbers)}"
            CaptureSession(
                folder=folders[key],
                selection=Selection(**selection),
                environment=lavapipe.launch.environment,
                known=[lavapipe.setup.info],
            ).record([client, mode, *steps])
        return folders[key]

    return record


def number_of(dispatch_id):
    return int(dispatch_id.removeprefix("capture/")[:6])


@pytest.mark.parametrize(
    "steps",
    [
        GOOD,
        OTHER_KERNELS,
        edited(0, "address in1 a factor=1.5"),
        # The values lie elsewhere, and their consumer knows it.
        (*GOOD[:4], "scale c d factor=3 count=96 to=64", "wave d out factor=1 count=96 from=64"),
        # Scratch data is in the other order, and what is computed from it is not.
        ("reverse in1 r", "scale r a factor=1.5", "wave a c factor=1", *GOOD[3:]),
        # The last result is converted once more.
        (*GOOD, "rough out converted factor=1 count=96"),
        # More is computed than is used.
        edited(4, "scale c d factor=3"),
    ],
)
def test_healthy_runs_agree(steps, record):
    for runs in ((GOOD, steps), (steps, GOOD)):
        comparison = compare(*map(record, runs))
        assert (comparison.conclusion, comparison.divergence) == ("agree", None)
        assert comparison.new.covered == comparison.new.dispatches


@pytest.mark.parametrize("good", [GOOD, OTHER_KERNELS], ids=["same kernels", "other kernels"])
@pytest.mark.parametrize(
    ("index", "step", "kind", "what", "pattern"),
    [
        (4, "scale c d factor=2 count=96", "push-constant", "factor", "0.666"),
        (4, "scale c d factor=3 count=95", "push-constant", "count", "Only element 95"),
        (2, "reverse b c groups=3", "grid", "grid", "96 to 127 are wrong, the last ones"),
        (5, "wave d out factor=1 count=96 constant=2", "specialization-constant", "FREQ", "wrong"),
        (4, "scale c d factor=3 count=96 from=64", "range", "x (binding 0)", "wrong"),
        (4, "scale c d factor=3 count=96 to=64", "range", "y (binding 1)", "from elsewhere"),
        (4, "reverse c d factor=3 count=96", "shader", "shader", "wrong"),
        (3, "add in3 c", "upload", "x (binding 0)", "wrong"),
        (5, "wave c out factor=1 count=96", "input", "x (binding 0)", "wrong"),
    ],
)
def test_a_seeded_fault_is_named(good, index, step, kind, what, pattern, record):
    found = compare(record(good), record(edited(index, step))).divergence
    assert number_of(found.new) == index
    assert number_of(found.old) == index - (good is OTHER_KERNELS)
    cause = found.differences[0]
    assert (cause.kind, cause.is_proven) == (kind, True if found.wrong else None)
    assert what in cause.what
    assert pattern in " ".join(found.pattern)


def test_a_fault_in_a_step_that_the_good_run_fuses_away(record):
    bad = record(edited(0, "scale in1 a factor=1.5 groups=3"))
    found = compare(record(OTHER_KERNELS), bad).divergence
    assert (number_of(found.old), number_of(found.new)) == (0, 0)
    assert [(each.kind, each.is_proven) for each in found.differences] == [("grid", True)]


@pytest.mark.parametrize(
    ("scenario", "old", "new", "kind"),
    [("short-grid", 0, 0, "grid"), ("wrong-order", 0, 1, "order")],
)
def test_faults_that_only_a_good_run_shows(scenario, old, new, kind, record):
    found = compare(*(record([scenario], mode) for mode in ("fixed", "faulty"))).divergence
    assert (number_of(found.old), number_of(found.new)) == (old, new)
    assert (found.differences[0].kind, found.differences[0].is_proven) == (kind, True)


@pytest.mark.parametrize(
    ("steps", "selection", "conclusion"),
    [
        (edited(0, "scale in9 a factor=1.5"), {}, "different-inputs"),
        (GOOD[:3], {}, "too-little-in-common"),
        (GOOD, {"last": 4}, "too-little-in-common"),
        (("tally in5 total",), {}, "too-little-in-common"),
    ],
)
def test_runs_that_cannot_be_compared_are_not_said_to_agree(steps, selection, conclusion, record):
    comparison = compare(record(GOOD), record(steps, **selection))
    assert (comparison.conclusion, comparison.divergence) == (conclusion, None)


def test_the_command_and_its_files(record, tmp_path):
    bad = record(edited(4, "scale c d factor=2 count=96"))
    shutil.copytree(bad, hostile := tmp_path / "<b>&")
    reports = ("--json", tmp_path / "diff.json", "--html", tmp_path / "diff.html")
    done = coopcheck("diff", record(GOOD), hostile, *reports)
    assert done.returncode == 1
    assert "What differs: the push constant factor (old: 3.0; new: 2.0)." in done.stdout
    found = json.loads((tmp_path / "diff.json").read_text("utf-8"))["divergence"]
    assert number_of(found["old"]) == number_of(found["new"]) == 4
    page = (tmp_path / "diff.html").read_text("utf-8")
    assert "<b>" not in page and "&lt;b&gt;&amp;" in page
    assert page.count("<circle") == len(GOOD)

    assert coopcheck("diff", bad, hostile, *reports).returncode == 0
    assert json.loads((tmp_path / "diff.json").read_text("utf-8"))["divergence"] is None

    done = coopcheck("diff", record(GOOD), record(edited(0, "scale in9 a factor=1.5")))
    assert done.returncode == 125
    assert "different inputs" in done.stdout and "No divergence" not in done.stdout


def test_bad_arguments_and_damage_exit_2(record, tmp_path):
    good = record(GOOD)
    shutil.copytree(good, damaged := tmp_path / "damaged")
    for path in (damaged / "contents").iterdir():
        path.write_bytes(b"no")
    for arguments, said in [
        ((good, tmp_path), "not a capture folder"),
        ((good,), "two capture folders"),
        ((good, good, "--json", good / "capture.jsonl"), "belongs to a capture"),
        ((good, damaged), "the capture is damaged"),
    ]:
        done = coopcheck("diff", *arguments)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr
