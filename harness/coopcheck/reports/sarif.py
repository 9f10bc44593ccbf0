"""Findings as SARIF 2.1.0, which code hosts show on the lines of a pull request."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from coopcheck.cases.sweeps.groups import sweep_of
from coopcheck.model.finding import Finding, Level, Related
from coopcheck.model.result import Result, Run
from coopcheck.model.rules import RULES
from coopcheck.model.verdict import Verdict
from coopcheck.reports import case_view, wording
from coopcheck.reports.files import as_json
from coopcheck.reports.places import is_captured, places

SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"

# A case can end badly with no finding at any line. Its verdict is then the rule.
ENDINGS = {
    Verdict.INVALID: "A use that the specification leaves undefined",
    Verdict.SHADER_FAULT: "The shader computes wrong values",
    Verdict.DRIVER_FAULT: "The driver computes wrong values",
    Verdict.FLAKY: "The result changes from one run to the next",
    Verdict.CRASH: "The driver crashed, or lost the device",
    Verdict.TIMEOUT: "The driver gave no answer in time",
    Verdict.SKIP: "The case was not checked",
    Verdict.PASS: "A case that should fail passed",
    Verdict.SOFTWARE_ONLY: "A case that should fail passed in software",
}
_SUMMARIES = {str(verdict): text for verdict, text in ENDINGS.items()} | {
    name: rule.summary for name, rule in RULES.items()
}


def as_sarif(findings: Sequence[Finding], failure: str = "") -> bytes:
    """`failure` says why the analysis is not whole."""
    used = sorted({finding.rule for finding in findings})
    rules = [{"id": r, "shortDescription": {"text": _SUMMARIES.get(r, r)}} for r in used]
    notices = [{"level": "error", "message": {"text": failure}}] * bool(failure)
    run = {
        "tool": {"driver": {"name": "coopcheck", "version": version("coopcheck"), "rules": rules}},
        "invocations": [
            {"executionSuccessful": not failure, "toolExecutionNotifications": notices}
        ],
        "results": [_result(finding, used.index(finding.rule)) for finding in findings],
    }
    return as_json({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def run_as_sarif(run: Run, sources: Mapping[str, str]) -> bytes:
    """`sources` has the file and line that define each case, by its id."""
    return as_sarif(list(_findings(run, sources)), wording.stopped_early(run))


def _findings(run: Run, sources: Mapping[str, str]) -> Iterator[Finding]:
    # What a case expects of its shader is not for a reviewer to fix.
    told = [result for result in run.cases if result.expect != result.verdict]
    for place in places(told):
        yield _in_cases(place.finding, place.results, sources)

    unplaced: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in told:
        has_error = any(finding.level == Level.ERROR for finding in result.findings)
        if not has_error and (not result.as_expected or result.verdict == Verdict.SKIP):
            kin = sweep_of(result) or result.case.get("pipeline") or result.id
            mistake = result.diagnosis and result.diagnosis.mistake
            unplaced[kin, result.verdict, mistake].append(result)
    for first, *others in unplaced.values():
        said = "\n".join(line.strip() for line in case_view.explanation(first))
        level = Level.WARNING if first.as_expected else Level.ERROR
        found = Finding(rule=str(first.verdict), level=level, message=said or case_view.gist(first))
        yield _in_cases(found, [first, *others], sources)


def _in_cases(finding: Finding, results: Sequence[Result], sources: Mapping[str, str]) -> Finding:
    """Names its cases; and without a file of its own, it stands where the first is defined."""
    first = results[0]
    more = f" and {len(results) - 1:,} more" * (len(results) > 1)
    finding = replace(finding, context=(*finding.context, f"in {first.id}{more}"))
    if finding.file and (finding.line or not is_captured(first)):  # else it is a pipeline's name
        return finding
    source = sources.get(first.id, "")
    file, _, line = source.rpartition(":")
    if line.isdecimal():
        return replace(finding, file=file, line=int(line))
    return replace(finding, file=source or first.case.get("shader"))


def _result(finding: Finding, rule_index: int) -> dict[str, object]:
    lines = [finding.message, *finding.context, *(f"fix: {line}" for line in finding.fix)]
    if finding.instruction and not finding.line:
        lines.insert(1, f"at instruction {finding.instruction}")
    lines += [str(each) for each in finding.related if not each.file]
    related = [
        {"id": number, **_location(each), "message": {"text": _escaped(each.message)}}
        for number, each in enumerate(finding.related)
        if each.file
    ]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.level,
        "message": {"text": _escaped("\n".join(lines))},
        "locations": [_location(finding)] if finding.file else [],
        "relatedLocations": related,
    }


def _location(where: Finding | Related) -> dict[str, object]:
    """By the name alone: it may come from a stranger's SPIR-V."""
    path, here = Path(os.path.normpath(Path.cwd() / str(where.file))), Path.cwd()
    uri = quote(path.relative_to(here).as_posix()) if path.is_relative_to(here) else path.as_uri()
    region = {"startLine": where.line or 1}  # code hosts drop a result without one
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _escaped(text: str) -> str:
    """In a message, [text](target) is a link, and {0} a placeholder."""
    return text.replace("](", "] (").replace("{", "{{").replace("}", "}}")
