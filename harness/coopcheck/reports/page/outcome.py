"""What the page opens with: the conclusion, and the findings or regressions in groups."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any

from msgspec import Struct

from coopcheck.cases.sweeps.groups import flattened, sweep_of
from coopcheck.compare.changes import Regression, has_other_spirv, regressions, steps
from coopcheck.model.finding import Level
from coopcheck.model.result import Result, Run
from coopcheck.model.rules import RULES
from coopcheck.model.verdict import PathName
from coopcheck.reports import capture_view, case_view, diff_view, outcome, wording
from coopcheck.reports.page.cells import place, spelling
from coopcheck.reports.places import FindingsAtPlace, is_captured, places, shader_of
from coopcheck.reports.run_view import absences
from coopcheck.reports.wording import counted

KEYS_SHOWN = 8


class PageGroup(Struct, kw_only=True):
    badge: str  # a verdict, a level or a kind of change
    title: str
    lines: list[str] = []
    ids: list[str]
    telling: str  # the one to look at first
    run: int = 0


class PageSummary(Struct, kw_only=True):
    extent: str  # how much was checked
    headline: str
    tone: wording.Tone
    caveats: list[str]
    groups: list[PageGroup]
    gaps: list[PageGroup] = []  # the cases that were not checked in full, by the way in which not
    folded: dict[str, list[PageGroup]]  # by heading
    filters: dict[str, list[str]] = {}  # the ids of each
    text: str = ""


def of_one_run(run: Run) -> PageSummary:
    closing, caveats = outcome.conclusion(run), outcome.caveats(run)
    if stopped := outcome.stopped_early(run):
        caveats.insert(0, stopped)
    caveats += (each.message for each in outcome.program_findings(run) if each.level == Level.ERROR)
    groups = list(_by_cause(run.findings))
    headline = closing.text
    if marks := capture_view.milestones(run.cases):
        (heading, first), *later = marks
        headline = f"{heading}."
        harms = (f"{heading}. {capture_view.judgement(bad)}" for heading, bad in later)
        caveats[:0] = [capture_view.judgement(first), *harms, closing.text]
        groups.sort(key=lambda group: [bad.id not in group.ids for _, bad in marks])
    return PageSummary(
        extent=outcome.extent(run),
        headline=headline,
        tone=closing.tone,
        caveats=caveats,
        groups=groups,
        gaps=[_group("gap", gap.clause, [], gap.results, 0) for gap in outcome.gaps(run)],
        folded=_folded(run, 0),
    )


def of_several_runs(runs: Sequence[Run]) -> PageSummary:
    found, compared, names = regressions(runs), steps(runs), diff_view.labels(runs)
    by_id = [{result.id: result for result in run.cases} for run in runs]
    spans: dict[tuple[object, ...], list[Regression]] = defaultdict(list)
    for each in found:
        now = by_id[each.first_bad][each.id]
        mistake = now.diagnosis and now.diagnosis.mistake
        spans[each.change, each.first_bad, each.first_fixed, now.verdict, mistake].append(each)
    groups = [_regressed(alike, by_id, names) for alike in spans.values()]
    closing = diff_view.conclusion(runs, len(found))
    caveats: list[str] = []
    for (old, new), step in zip(pairwise(names), compared, strict=True):
        prefix = f"{old} -> {new}: " if len(runs) > 2 else ""
        caveats += (prefix + caveat for caveat in step.caveats)
        if step.lost:
            caveats.append(f"{prefix}Features lost: {', '.join(step.lost)}.")
    last, regressed = len(runs) - 1, {each.id for each in found}
    others = list(_by_cause([r for r in runs[-1].findings if r.id not in regressed], last))
    folded = {f"Other findings in {names[-1]}": others} if others else {}
    return PageSummary(
        extent=" ".join(f"{n}: {outcome.extent(run)}" for n, run in zip(names, runs, strict=True)),
        headline=closing.text,
        tone=closing.tone,
        caveats=caveats + outcome.caveats(runs[-1]),
        groups=sorted(groups, key=lambda group: -len(group.ids)),
        folded=folded | _folded(runs[-1], last),
        filters={
            "regressions": sorted(regressed),
            "changed": sorted({change.id for step in compared for change in step.changes}),
        },
        text="\n".join(map(str, diff_view.lines(runs))),
    )


def _folded(run: Run, number: int) -> dict[str, list[PageGroup]]:
    noun = wording.noun_for(run.cases)
    minor = [each for each in places(run.cases) if each.finding.level != Level.ERROR]
    folded = {outcome.remarks(run): [_at_place(each, number) for each in minor]}
    for path, reasons in absences(run.cases).items():
        count = len({result.id for lacking in reasons.values() for result in lacking})
        badge = "missed" if path == PathName.HARDWARE else "skip"
        folded[f"The {path} path did NOT run for {counted(count, noun)}"] = [
            _group(badge, reason, [], lacking, number) for reason, lacking in reasons.items()
        ]
    return {heading: groups for heading, groups in folded.items() if groups}


def _by_cause(failures: Sequence[Result], run: int = 0) -> Iterator[PageGroup]:
    errors = [each for each in places(failures) if each.finding.level == Level.ERROR]
    latent = [each for each in errors if all(result.is_latent for result in each.results)]
    yield from (_at_place(each, run) for each in errors if each not in latent)
    placed = {result.id for each in errors for result in each.results}
    causes: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in (result for result in failures if result.id not in placed):
        said = result.diagnosis
        kin = (said and said.mistake) or shader_of(result) or sweep_of(result) or result.family
        causes[result.verdict, result.phase, kin, said and said.rule].append(result)
    for alike in sorted(causes.values(), key=len, reverse=True):
        telling = _most_telling(alike)
        yield _group(telling.verdict, _cause_of(telling), _sweep_rules(alike), alike, run)
    yield from (_at_place(each, run) for each in latent)


def _at_place(found: FindingsAtPlace, run: int) -> PageGroup:
    finding, first = found.finding, found.results[0]
    rule = RULES.get(finding.rule)
    shader = shader_of(first) if is_captured(first) and finding.file != shader_of(first) else ""
    where = ", ".join(filter(None, (shader, place(finding))))
    title = f"{rule.summary if rule else finding.rule} [{finding.rule}]"
    lines = [": ".join(filter(None, (where, finding.message))), *_sweep_rules(found.results)]
    badge = str(finding.level)
    if finding.level == Level.ERROR:
        is_latent = all(result.is_latent for result in found.results)
        badge = f"{first.verdict}, latent" if is_latent else first.verdict
    return _group(badge, title, lines, found.results, run)


def _regressed(
    alike: list[Regression], by_id: list[dict[str, Result]], names: list[str]
) -> PageGroup:
    bad, fixed = alike[0].first_bad, alike[0].first_fixed
    now = [by_id[bad][each.id] for each in alike]
    before = [next(run[r.id] for run in by_id[bad - 1 :: -1] if r.id in run) for r in now]
    telling = _most_telling(now)
    end = "not fixed" if fixed is None else f"first fixed in {names[fixed]}"
    lines = [
        f"First bad in {names[bad]}; {end}." if len(names) > 2 else f"First bad in {names[bad]}."
    ]
    if len(now) > 1 and (shared := _in_common(now)):
        lines.append(f"They share: {'; '.join(shared)}.")
    lines += _sweep_rules(now)
    lines.append(_spirv(list(zip(before, now, strict=True))))
    title = f"{telling.verdict}: {_cause_of(telling)}"
    return _group(alike[0].change, title, lines, now, bad)


def _spirv(pairs: list[tuple[Result, Result]]) -> str:
    known = [(old, new) for old, new in pairs if old.spirv_hashes.keys() & new.spirv_hashes.keys()]
    if changed := sum(has_other_spirv(*pair) for pair in known):
        return f"The SPIR-V changed in {changed:,} of {len(pairs):,}: the driver may be innocent."
    if len(known) < len(pairs):
        return f"The SPIR-V of {len(pairs) - len(known):,} of {len(pairs):,} was not recorded."
    return "The SPIR-V did not change."


def _in_common(results: Sequence[Result]) -> list[str]:
    columns = zip(*(result.id.split("/") for result in results), strict=False)
    start = "/".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, columns))
    first, *others = (flattened(result.case) for result in results)
    same: dict[str, Any] = {k: v for k, v in first.items() if all(o.get(k) == v for o in others)}
    keys = [f"{key} = {spelling(value)}" for key, value in same.items() if key != "kind"]
    jobs = set.intersection(*({found.job for found in r.disagreements} for r in results))
    return [
        *([f"ids under {start}/"] if start else []),
        *keys[:KEYS_SHOWN],
        *(f"wrong values from {job}" for job in sorted(jobs)),
    ]


def _cause_of(result: Result) -> str:
    return (result.diagnosis and result.diagnosis.cause) or case_view.gist(result)


def _sweep_rules(results: Sequence[Result]) -> list[str]:
    rules = ((sweep_of(r), r.diagnosis.rule) for r in results if r.diagnosis and r.diagnosis.rule)
    return [f"{sweep} {rule}." for sweep, rule in dict.fromkeys(rules)]


def _most_telling(results: Sequence[Result]) -> Result:
    """Of dispatches the first. Of cases, a small one with a cause and a pattern to see."""

    def merit(result: Result) -> tuple[object, ...]:
        has_cause = bool(result.diagnosis and result.diagnosis.cause)
        is_partly_right = 0 < result.mismatches < result.elements
        pattern = bool(result.heat_map), is_partly_right, min(result.mismatches, 16)
        return not result.is_latent, has_cause, bool(result.derivation), *pattern, -result.elements

    return results[0] if is_captured(results[0]) else max(results, key=merit)


def _group(
    badge: str, title: str, lines: list[str], results: Sequence[Result], run: int
) -> PageGroup:
    ids, telling = [result.id for result in results], _most_telling(results).id
    return PageGroup(badge=badge, title=title, lines=lines, ids=ids, telling=telling, run=run)
