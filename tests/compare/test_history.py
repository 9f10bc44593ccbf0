"""diff, --baseline, --shard, --resume and --junit."""

import json
import subprocess
import time
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from coopcheck.compare.changes import Change, Regression, new_since, regressions, steps
from coopcheck.loading.results import read_run, read_runs
from coopcheck.model.finding import Finding
from coopcheck.model.jobs import Missing
from coopcheck.reports.files import as_json
from coopcheck.runner.runner import compared_with_repeat
from tests import mutants
from tests.support import COMMAND, coopcheck, run_to_json

SOME = ("-k", "gemm/khr/partial-tiles", "-k", "tensor/clamp/edges", "-k", "reports/transposed")
KHR = "gemm/khr/partial-tiles/m=1,n=1,k=5,type=f16"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run_to_json(folder, *SOME)
    return folder / "results.json"


def version(run, number, **changes):
    """The same run on another driver version, with changes to one case."""
    cases = [replace(case, **changes) if case.id == KHR else case for case in run.cases]
    return replace(run, device=replace(run.device, driver_version=str(number)), cases=cases)


RACE = Finding(rule="buffer-race", message="a race", line=4)
RACY = {"verdict": "invalid", "findings": (RACE,)}
LOST = {
    "verdict": "software-only",
    "paths": ("numpy", "software"),
    "missing": (Missing("hardware", "gone"),),
}


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ({}, {}, []),
        ({}, {"verdict": "driver-fault"}, [Change.NEW_FAILURE]),
        ({}, {"verdict": "driver-fault", "expect": "driver-fault"}, [Change.NEW_FAILURE]),
        ({}, {"verdict": "crash", "paths": ()}, [Change.NEW_FAILURE]),
        ({"verdict": "driver-fault"}, {}, [Change.FIXED]),
        ({"verdict": "driver-fault"}, {"verdict": "timeout"}, [Change.OTHER_FAILURE]),
        (RACY, RACY, []),
        (RACY, RACY | {"mismatches": 3}, [Change.WORSE]),
        (RACY | {"mismatches": 3}, RACY | {"mismatches": 300}, [Change.WORSE]),
        (RACY | {"mismatches": 3}, RACY | {"mismatches": 4, "inputs_hash": "0"}, []),
        (RACY, RACY | {"findings": (replace(RACE, line=9),)}, []),
        (RACY, RACY | {"findings": (RACE, replace(RACE, rule="out-of-bounds"))}, [Change.WORSE]),
        ({}, LOST, [Change.PATH_LOST]),
        ({"verdict": "driver-fault"}, LOST, [Change.PATH_LOST]),
        (LOST, {}, [Change.PATH_GAINED]),
        ({}, {"output_hashes": {"software": "0"}}, [Change.BITS]),
        ({}, {"output_hashes": {"software": "0"}, "inputs_hash": "0"}, []),
        ({}, {"case": {"m": 2}}, [Change.EDITED]),
    ],
)
def test_each_kind_of_change(old, new, changes, whole):
    run = read_run(whole)
    [step] = steps([version(run, 1, **old), version(run, 2, **new)])
    assert [(each.id, each.change) for each in step.changes] == [(KHR, c) for c in changes]


def test_an_old_finding_does_not_hide_new_wrong_values_from_a_baseline(whole):
    run = read_run(whole)
    old, new = version(run, 1, **RACY), version(run, 2, **RACY, mismatches=3)
    assert new_since(old, old) == []
    assert [each.change for each in new_since(old, new)] == [Change.WORSE]
    assert regressions([old, new, old]) == [Regression(KHR, Change.WORSE, 1, 2)]


def test_a_new_case_that_fails_is_a_regression(whole):
    run = read_run(whole)
    others = [case for case in run.cases if case.id != KHR]
    old, failing = replace(run, cases=others, selected=len(others)), version(run, 2, **RACY)
    assert regressions([old, run]) == []
    assert regressions([old, failing]) == [Regression(KHR, Change.NEW_FAILURE, 1, None)]
    assert regressions([replace(run, cases=others), failing]) == []  # It stopped before that case.


def test_many_runs_give_the_first_bad_and_the_first_fixed_version(whole, tmp_path):
    run, bad = read_run(whole), {"verdict": "driver-fault"}
    runs = [version(run, n, **changes) for n, changes in enumerate([{}, {}, bad, bad, {}], 10)]
    runs[-1] = replace(runs[-1], compiler="glslang 99")
    assert regressions(runs) == [Regression(KHR, Change.NEW_FAILURE, 2, 4)]

    paths = [tmp_path / f"{n}.json" for n in range(len(runs))]
    for path, each in zip(paths, runs, strict=True):
        path.write_bytes(as_json(each))
    done = coopcheck("diff", *paths)
    assert done.returncode == 1
    assert "first bad in llvmpipe 12, first fixed in llvmpipe 14: 1 case" in done.stdout
    assert "The compiler changed too" in done.stdout
    assert coopcheck("diff", *paths[3:]).returncode == 0


def test_three_shards_together_equal_one_run(whole, tmp_path):
    shards = [tmp_path / f"{n}.json" for n in (1, 2, 3)]
    for number, path in enumerate(shards, 1):
        coopcheck("run", *SOME, "--device=lavapipe", f"--shard={number}/3", "--json", path)
    assert all(read_run(path).cases for path in shards)
    [joined] = read_runs(shards)
    assert joined.is_complete
    assert joined.cases == sorted(read_run(whole).cases, key=lambda result: result.id)
    assert "No differences" in coopcheck("diff", whole, *shards).stdout
    assert "The new run is incomplete" in coopcheck("diff", whole, *shards[:2]).stdout


def test_a_run_killed_halfway_resumes_to_the_same_results(whole, tmp_path):
    path, journal = tmp_path / "out.json", tmp_path / "out.json.journal"
    arguments = ["run", *SOME, "--device=lavapipe", "--json", path]
    with subprocess.Popen(
        [*COMMAND, *arguments, "--repeat=20"], stdout=subprocess.DEVNULL
    ) as process:
        while not (journal.exists() and journal.read_bytes().count(b'"Finished"') >= 40):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    with journal.open("ab") as file:
        file.write(b'\n{"type":"Finis')

    assert coopcheck(*arguments, "--resume", "--seed=1").returncode == 2
    done = coopcheck(*arguments, "--resume")
    assert done.returncode == 0
    assert "Resuming with 0 " not in done.stderr
    assert read_run(path).cases == read_run(whole).cases
    assert not journal.exists()


@pytest.mark.parametrize(("alone", "verdict"), [(False, "pass"), (True, "crash")])
def test_a_case_in_flight_is_blamed_only_after_it_was_tried_alone(alone, verdict, whole, tmp_path):
    run = read_run(whole)
    title = f"{run.device.name}, driver llvmpipe {run.device.driver_version}"
    entries = [
        {"type": "Opened", "device": title, "compiler": run.compiler, "seed": 0, "validate": False},
        {"type": "Started", "id": KHR, "alone": alone},
    ]
    (tmp_path / "results.json.journal").write_text("\n".join(map(json.dumps, entries)))
    assert run_to_json(tmp_path, "-k", KHR, "--resume")[1][KHR]["verdict"] == verdict


def test_a_failure_that_does_not_repeat_is_flaky(whole):
    passed = next(result for result in read_run(whole).cases if result.id == KHR)
    crashed = replace(passed, verdict="crash", output_hashes={})
    assert compared_with_repeat(crashed, crashed, "again") is crashed
    flaky = compared_with_repeat(crashed, passed, "again")
    assert (flaky.verdict, flaky.diagnosis.summary) == (
        "flaky",
        "A repeat again gave pass after crash.",
    )


def test_a_baseline_forgives_only_what_it_has_and_junit_tells_all(tmp_path):
    (tmp_path / "a.comp").write_text(mutants.ANY_DEVICE[1].source())
    text = 'kind="gemm"\nname="<b>&\\"x"\nn=19\nk=37\nshader="a.comp"\nm='
    (tmp_path / "a.toml").write_text(text + "[21]")
    (tmp_path / "b.toml").write_text('kind="gemm"\nkernel=["khr", "nv2"]\nm=1\nn=1\nk=1')
    common = ("run", "a.toml", "b.toml", "--device=lavapipe")
    assert coopcheck(*common, "--json=old.json", "--junit=old.xml", cwd=tmp_path).returncode == 1
    assert coopcheck(*common, "--baseline=old.json", cwd=tmp_path).returncode == 0
    (tmp_path / "a.toml").write_text(text + "[21, 22]")
    done = coopcheck(*common, "--baseline=old.json", cwd=tmp_path)
    assert done.returncode == 1
    assert "New since the baseline: 1 case" in done.stdout

    cases = ElementTree.parse(tmp_path / "old.xml").findall("testsuite/testcase")
    assert {case.get("name"): [child.tag for child in case] for case in cases} == {
        '<b>&"x/m=21': ["failure"],
        "kernel=khr": [],
        "kernel=nv2": ["skipped"],
    }


def test_several_drivers_are_run_and_compared(lavapipe, tmp_path):
    driver = f"--driver={lavapipe.launch.environment['VK_DRIVER_FILES']}"
    done = coopcheck("run", "-k", KHR, driver, driver, "--json=out.json", cwd=tmp_path)
    assert (done.returncode, "0 regressions" in done.stdout) == (0, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.1.json", "out.2.json"]
    assert coopcheck("run", "--driver=nonsense").returncode == 2
    assert coopcheck("run", "--driver=lavapipe=1.0", "--offline").returncode == 125


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: text[:500], "truncated, or not JSON"),
        (lambda text: "", "truncated, or not JSON"),
        (lambda text: '{"name": "other tool"}', "not a result file of coopcheck"),
        (lambda text: text.replace('"pass"', '"fine"'), "not a result file of coopcheck"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "has schema 2"),
    ],
)
def test_a_bad_result_file_exits_2(spoil, said, whole, tmp_path):
    (tmp_path / "bad.json").write_text(spoil(whole.read_text()))
    done = coopcheck("diff", whole, "bad.json", cwd=tmp_path)
    assert done.returncode == 2
    assert f"bad.json: {said}" in done.stderr
