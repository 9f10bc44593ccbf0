"""Puts the verdict of `decide` into a result. No other code sets or changes one."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from coopcheck.checking.decide import Decision, decide
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.evidence import Evidence
from coopcheck.model.finding import Finding, Level
from coopcheck.model.result import Result
from coopcheck.model.rules import RULES

AnyResult = TypeVar("AnyResult", bound=Result)


def concluded(result: AnyResult, evidence: Evidence) -> AnyResult:
    """The evidence must be complete, which it is once `collect` has answered every request."""
    decision = decide(evidence)
    assert isinstance(decision, Decision), f"{decision} was not collected"
    return replace(result, verdict=decision.verdict, evidence=evidence)


def with_findings(result: AnyResult, findings: Sequence[Finding]) -> AnyResult:
    """Adds what was found outside the case's own executions, and decides again.

    The caller has already turned the findings that the user ignores into notes.
    """
    evidence = result.evidence.with_findings(findings)
    result = replace(result, findings=(*result.findings, *findings))
    if evidence == result.evidence:
        return result
    diagnosis = diagnosis_of_errors(findings)
    if result.diagnosis and result.is_failure:
        summary = f"{diagnosis.summary}\n{result.diagnosis.summary}"
        diagnosis = replace(result.diagnosis, summary=summary)
    return concluded(replace(result, diagnosis=diagnosis), evidence)


def diagnosis_of_errors(findings: Sequence[Finding]) -> Diagnosis:
    """Names the gravest error: undefined behaviour comes before what is legal but wrong."""
    errors = (each for each in findings if each.level == Level.ERROR)
    first = min(errors, key=lambda e: (RULES[e.rule].is_harmless, not RULES[e.rule].is_undefined))
    return Diagnosis(str(first), fix=first.fix)
