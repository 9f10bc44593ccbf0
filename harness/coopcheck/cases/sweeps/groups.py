"""Gathers the failures of each sweep, with the rule that they follow and the variants that work."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from coopcheck.cases.kinds import KINDS
from coopcheck.cases.sweeps.rule import Columns, FailureCondition, Test, find_rule
from coopcheck.model.kind import defaults_of, spelt
from coopcheck.model.result import Result
from coopcheck.model.verdict import CLEAN, PathName, Verdict
from coopcheck.numerics.mistakes.wording import listed


@dataclass(frozen=True)
class FailureGroup:
    sweep: str  # what its ids start with
    failures: list[Result]  # all with one verdict
    tried: int  # the same for each group of a sweep, so that they add up
    rule: str | None
    working: list[str]


def sweep_of(result: Result) -> str | None:
    """Tables with one name are one sweep, so that some of its points can be expected to fail."""
    if not (kind := KINDS.get(result.case.get("kind", ""))):
        return None
    found = re.search(rf"/(?:{'|'.join(kind.__struct_fields__)})(?:\.[^=/]+)?=", result.id)
    return result.id[: found.start()] if found else None


def failure_groups(results: Sequence[Result]) -> list[FailureGroup]:
    failing = {sweep_of(result) for result in results if result.verdict not in CLEAN} - {None}
    sweeps: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results if failing else ():
        if (sweep := sweep_of(result)) in failing:
            sweeps[str(sweep), result.case["kind"]].append(result)
    return [group for (sweep, _), cases in sweeps.items() for group in _groups(sweep, cases)]


def with_rules(results: Sequence[Result], groups: Sequence[FailureGroup]) -> list[Result]:
    rules = {result.id: group.rule for group in groups for result in group.failures}
    return [
        replace(result, diagnosis=replace(result.diagnosis, rule=rules[result.id]))
        if result.diagnosis and result.id in rules
        else result
        for result in results
    ]


def causes(group: FailureGroup) -> Counter[str]:
    diagnoses = (result.diagnosis for result in group.failures if result.disagreements)
    return Counter(each.mistake or "unexplained" for each in diagnoses if each)


def _groups(sweep: str, cases: list[Result]) -> Iterator[FailureGroup]:
    for verdict in [v for v in Verdict if v not in CLEAN] if len(cases) > 1 else ():
        if not (failures := [result for result in cases if result.verdict == verdict]):
            continue
        whole = _group(sweep, failures, cases)
        # Two faults in one sweep may each have a rule where together they have none.
        by_mistake = defaultdict(list)
        for result in failures:
            by_mistake[result.diagnosis and result.diagnosis.mistake].append(result)
        if whole.rule or len(by_mistake) == 1:
            yield whole
        else:
            yield from (_group(sweep, alike, cases) for alike in by_mistake.values())


def _group(sweep: str, failures: list[Result], cases: list[Result]) -> FailureGroup:
    failing_jobs = {found.job for result in failures for found in result.disagreements}
    # A case whose hardware path did not run says nothing for that path.
    in_hardware = all(job.startswith(PathName.HARDWARE) for job in failing_jobs) and failing_jobs
    clean = {Verdict.PASS} if in_hardware else {Verdict.PASS, Verdict.SOFTWARE_ONLY}
    passes = [result for result in cases if result.verdict in clean]
    columns = _columns([*failures, *passes])
    rule = find_rule(columns, [True] * len(failures) + [False] * len(passes))

    phrases = KINDS[cases[0].case["kind"]].phrases
    working = [
        phrases.get((test.key, value), f"{test.key} = {spelt(value)}")
        for test in (rule.required if rule else ())
        for value in dict.fromkeys(columns.get(test.key, ()))
        if value not in test.values
    ]
    if in_hardware:
        ran = dict.fromkeys(job for result in failures for job in result.jobs)
        working += [
            job for job in ran if job.startswith(PathName.HARDWARE) and job not in failing_jobs
        ]
    return FailureGroup(
        sweep,
        failures,
        len(passes) + sum(result.verdict not in CLEAN for result in cases),
        _text(rule, phrases) if rule else None,
        working,
    )


def flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The entries of nested tables under names such as buffers.w.type."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        name = prefix + key
        flat |= flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _columns(results: Sequence[Result]) -> Columns:
    kind = KINDS[results[0].case["kind"]]

    def plain(key: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(plain(key, each) for each in value)
        if isinstance(value, str) and key in kind.file_keys:
            return PurePath(value).name
        return value if value is None or isinstance(value, str | int | float) else repr(value)

    rows = [flattened(defaults_of(kind) | result.case) for result in results]
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: [plain(key, row.get(key)) for row in rows] for key in keys}
    return {key: column for key, column in columns.items() if len(set(column)) > 1}


def _text(rule: FailureCondition, phrases: dict[tuple[str, object], str]) -> str:
    def variant(test: Test) -> str:
        if all((test.key, value) in phrases for value in test.values):
            return listed([phrases[test.key, value] for value in test.values], "or")
        return f"{test.key} = {listed([spelt(value) for value in test.values], 'or')}"

    conditions = [test.text for test in rule.required if not test.key]
    if rule.unless:
        either = " or ".join(test.opposite for test in rule.unless)
        conditions.append(f"({either})" if conditions and len(rule.unless) > 1 else either)
    parts = [f"when {' and '.join(conditions)}"] if conditions else []
    if variants := [variant(test) for test in rule.required if test.key]:
        parts.append(f"only with {' and '.join(variants)}")
    return f"fails {', '.join(parts) or 'at every point'}"
