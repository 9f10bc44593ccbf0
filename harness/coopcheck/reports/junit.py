"""A run as JUnit XML. A path that did not run makes a case skipped, never passed."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from coopcheck.model.result import Run
from coopcheck.model.verdict import Verdict
from coopcheck.reports import case_view, device_view, evidence_view
from coopcheck.reports.wording import stopped_early

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_junit(run: Run, notes: Sequence[str] = ()) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=device_view.title(run.device))
    for result in run.cases:
        family, name = result.family, result.id.removeprefix(result.family).lstrip("/")
        case = ElementTree.SubElement(suite, "testcase", classname=family, name=name or family)
        if not result.as_expected:
            tag = "error" if result.verdict in (Verdict.CRASH, Verdict.TIMEOUT) else "failure"
            said = case_view.gist(result)
            element = ElementTree.SubElement(case, tag, type=str(result.verdict), message=said)
            element.text = "\n".join(
                [*case_view.explanation(result), *evidence_view.evidence(result, brief=False)]
            )
        elif result.verdict in (Verdict.SOFTWARE_ONLY, Verdict.SKIP) or result.is_failure:
            reasons = "; ".join(missing.reason for missing in result.missing)
            reasons = reasons or ("known" if result.is_failure else case_view.gist(result))
            ElementTree.SubElement(case, "skipped", message=f"{result.verdict}: {reasons}")
        if told := [*case_view.coverage(result), *map(str.strip, case_view.remarks(result))]:
            ElementTree.SubElement(case, "system-out").text = "\n".join(told)
    if stopped := stopped_early(run):
        case = ElementTree.SubElement(suite, "testcase", classname="coopcheck", name="whole run")
        ElementTree.SubElement(case, "error", type="incomplete", message=stopped)
    if notes:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    for element in (root, suite):
        element.attrib |= {"tests": str(len(suite.findall("testcase"))), "time": str(run.seconds)}
        for attribute, tag in (
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()
