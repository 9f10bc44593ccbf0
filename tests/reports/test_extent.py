"""Every report says first how much was checked, and puts latent faults after wrong values."""

import json
from xml.etree import ElementTree

import pytest

from coopcheck.loading.results import read_run
from coopcheck.model.result import CaptureCoverage
from coopcheck.model.verdict import Verdict
from coopcheck.reports import outcome
from coopcheck.reports.commentary import Commentary
from coopcheck.reports.json_file import run_as_json
from coopcheck.reports.junit import as_junit
from coopcheck.reports.sarif import run_as_sarif
from tests.reports.runs import captured, latent, partial, passed, run_of, skipped, wrong


def of_capture(**coverage):
    counts = {"seen": 99, "recorded": 99, "judged": 99} | coverage
    return run_of(*captured(99).cases, capture=CaptureCoverage(program="app", **counts))


def junit(run):
    return ElementTree.fromstring(as_junit(run)).find("testsuite")


def sarif(run):
    return json.loads(run_as_sarif(run, {}))["runs"][0]


@pytest.mark.parametrize(
    ("run", "said", "is_whole"),
    [
        (run_of(passed("a/a"), wrong("a/b")), "Checked 2 of 2 cases in full.", True),
        (
            run_of(passed("a/a"), partial("a/b"), skipped("a/c"), selected=5),
            "Checked 1 of 5 cases in full. Of the rest, 1 was checked only in part, "
            "1 was skipped, and 2 were never started.",
            False,
        ),
        (of_capture(seen=231, gap="the disk was full"), "231 dispatches seen, 99 recorded", False),
    ],
)
def test_each_file_leads_with_how_much_was_checked(run, said, is_whole):
    assert said in (extent := outcome.extent(run))
    written = json.loads(run_as_json(run))
    assert (list(written)[:2], written["checked"]["summary"]) == (["schema", "checked"], extent)
    suite = junit(run)
    assert suite[0].find("property").get("value") == extent
    assert (suite.find("testcase/error") is None) == is_whole
    [invocation] = sarif(run)["invocations"]
    assert invocation["toolExecutionNotifications"][0]["message"]["text"] == extent
    assert invocation["executionSuccessful"] == is_whole


def test_a_result_file_with_that_summary_reads_back_whole(tmp_path):
    run = run_of(latent("a/a"), partial("a/b"))
    (tmp_path / "a.json").write_bytes(run_as_json(run))
    assert read_run(tmp_path / "a.json") == run


def test_a_partial_case_is_a_pass_in_no_report():
    run = run_of(partial("a/b"))
    assert outcome.conclusion(run).tone == "doubt"
    assert "Only 3 of 64" in "".join(map(str, Commentary().on(run.cases[0])))
    assert junit(run).find("testcase/skipped").get("message").startswith("partial: Only 3 of 64")
    assert [(r["ruleId"], r["level"]) for r in sarif(run)["results"]] == [("partial", "warning")]


def test_a_mismatch_is_a_failure_in_each_report():
    run = run_of(wrong("a/b", verdict=Verdict.MISMATCH))
    assert outcome.conclusion(run) == ("1 finding.", "bad")
    assert junit(run).find("testcase/failure").get("type") == "mismatch"
    [rule] = sarif(run)["tool"]["driver"]["rules"]
    assert "nothing shows whose fault" in rule["shortDescription"]["text"]


def test_a_latent_fault_comes_after_wrong_values_though_it_was_met_first():
    run, commentary = run_of(latent("a/a/early"), wrong("a/a/late")), Commentary()
    lines = [*commentary.on(run.cases[0]), *commentary.on(run.cases[1])]
    said = "\n".join(map(str, [*lines, *commentary.latent_faults()]))
    assert said.index("shader-fault  a/a/late") < said.index("invalid (latent)  a/a/early")
    assert "Its values came out right (64 judged)" in said
    assert [case.get("name") for case in junit(run).iter("testcase")] == ["late", "early"]
    rules = [each["ruleId"] for each in sarif(run)["results"]]
    assert rules == ["shader-fault", "shared-race", "undecided"]
    checked = json.loads(run_as_json(run))["checked"]
    assert (checked["failed"], checked["latent"]) == (["a/a/late"], ["a/a/early"])


def test_a_capture_is_good_only_if_it_is_whole_and_its_program_did_well():
    assert outcome.conclusion(of_capture()).tone == "good"
    chosen = of_capture(seen=231, is_selection=True)
    assert (
        "No findings, but 132 dispatches of the program were left out"
        in outcome.conclusion(chosen).text
    )
    assert junit(chosen).find("testcase/skipped") is not None
    aborted = of_capture(failure="app was ended by signal 6.")
    assert outcome.conclusion(aborted).tone == "bad"
    assert junit(aborted).find("testcase/failure").get("message") == aborted.capture.failure
    assert sarif(aborted)["results"][0]["ruleId"] == "program-failed"
