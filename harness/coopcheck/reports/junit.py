"""A run as JUnit XML. A case that was not checked in full is skipped, never passed."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from coopcheck.model.finding import Level
from coopcheck.model.result import Result, Run
from coopcheck.model.verdict import Verdict
from coopcheck.reports import capture_view, case_view, device_view, evidence_view, outcome
from coopcheck.reports.places import latent_last

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_INCOMPLETE = (Verdict.PARTIAL, Verdict.SOFTWARE_ONLY, Verdict.SKIP)
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(run: Run, notes: Sequence[str] = ()) -> bytes:
    """`notes` are lines for the output of the whole suite."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=device_view.title(run.device))
    extent = outcome.extent(run)
    SubElement(SubElement(suite, "properties"), "property", name="checked", value=extent)
    _add_whole_run(suite, run, extent)
    for result in latent_last(run.cases):
        _add_case(suite, result)
    SubElement(suite, "system-out").text = "\n".join([extent, *notes])
    for element in (root, suite):
        element.attrib |= {"tests": str(len(suite.findall("testcase"))), "time": str(run.seconds)}
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _add_whole_run(suite: Element, run: Run, extent: str) -> None:
    """Most viewers show only test cases, so what is amiss with the whole run has to be one."""

    def add(name: str, tag: str, **attributes: str) -> Element:
        case = SubElement(suite, "testcase", classname="coopcheck", name=name)
        return SubElement(case, tag, attributes)

    if stopped := outcome.stopped_early(run):
        add("whole run", "error", type="incomplete", message=stopped).text = extent
    elif capture_view.has_unwanted_gap(run) or any(each.is_incomplete for each in run.cases):
        add("whole run", "error", type="incomplete", message=extent)
    elif run.capture and not run.capture.is_whole:
        add("whole run", "skipped", message=extent)
    if run.capture and run.capture.has_errors:
        errors = [
            each.message for each in outcome.program_findings(run) if each.level == Level.ERROR
        ]
        failure = add(run.capture.program, "failure", type="program", message=errors[0])
        failure.text = "\n".join(errors)


def _add_case(suite: Element, result: Result) -> None:
    family, name = result.family, result.id.removeprefix(result.family).lstrip("/")
    case = SubElement(suite, "testcase", classname=family, name=name or family)
    if not result.as_expected:
        tag = "error" if result.verdict in (Verdict.CRASH, Verdict.TIMEOUT) else "failure"
        gist = f"latent: {case_view.gist(result)}" if result.is_latent else case_view.gist(result)
        lines = [*case_view.explanation(result), *evidence_view.evidence(result, brief=False)]
        SubElement(case, tag, type=str(result.verdict), message=gist).text = "\n".join(lines)
    elif result.is_failure or result.verdict in _INCOMPLETE:
        SubElement(case, "skipped", message=f"{result.verdict}: {_why_skipped(result)}")
    if told := [*case_view.coverage(result), *map(str.strip, case_view.remarks(result))]:
        SubElement(case, "system-out").text = "\n".join(told)


def _why_skipped(result: Result) -> str:
    if result.missing and result.verdict != Verdict.PARTIAL:
        return "; ".join(missing.reason for missing in result.missing)
    return "known" if result.is_failure else case_view.gist(result)
