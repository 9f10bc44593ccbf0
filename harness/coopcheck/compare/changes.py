"""What differs between runs, in the order in which they were given."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import pairwise

from msgspec import Struct

from coopcheck.base.timing import Timing, milliseconds
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.finding import Level
from coopcheck.model.result import Result, Run
from coopcheck.model.rules import RULES
from coopcheck.model.verdict import PathName, Verdict


class Change(StrEnum):
    NEW_FAILURE = "new failure"
    WORSE = "fails worse"
    PATH_LOST = "path lost"
    SLOWER = "slower"
    OTHER_FAILURE = "fails differently"
    FIXED = "fixed"
    PATH_GAINED = "path gained"
    FASTER = "faster"
    BITS = "passes with other bits"
    EDITED = "case edited"
    ADDED = "case added"
    REMOVED = "case removed"


REGRESSIONS = (Change.NEW_FAILURE, Change.WORSE, Change.PATH_LOST, Change.SLOWER)
_HARMFUL_RULES = {
    name for name, rule in RULES.items() if rule.is_undefined and not rule.is_harmless
}


class CaseChange(Struct, frozen=True):
    id: str
    change: Change
    detail: str = ""


class RunPair(Struct, frozen=True):
    """From one run to the next."""

    changes: list[CaseChange]
    lost: list[str]  # features and shapes
    gained: list[str]
    caveats: list[str]  # what else changed, besides the driver


class Regression(Struct, frozen=True):
    """The runs are indices."""

    id: str
    change: Change
    first_bad: int
    first_fixed: int | None


def steps(runs: Sequence[Run]) -> list[RunPair]:
    return [_step(old, new) for old, new in pairwise(runs)]


def regressions(runs: Sequence[Run]) -> list[Regression]:
    """Each case is followed through the runs that have it, so that a gap hides nothing."""
    histories: dict[str, list[tuple[int, Result]]] = {}
    for number, run in enumerate(runs):
        for result in run.cases:
            histories.setdefault(result.id, []).append((number, result))
    found = []
    for case_id, history in histories.items():
        added_in, first = history[0]
        if added_in and not first.as_expected and _would_have(runs[added_in - 1], runs[added_in]):
            healed_in = next((n for n, later in history if later.as_expected), None)
            found.append(Regression(case_id, Change.NEW_FAILURE, added_in, healed_in))
        for place, ((_, old), (number, new)) in enumerate(pairwise(history)):
            for change in (c.change for c in case_changes(old, new) if c.change in REGRESSIONS):
                healed = (n for n, later in history[place + 2 :] if _is_healed(change, old, later))
                found.append(Regression(case_id, change, number, next(healed, None)))
    return found


def _would_have(old: Run, new: Run) -> bool:
    """Whether the old run would have had the new run's cases, if they had existed."""
    has_shards = old.is_complete or (old.shard_count, old.shards) == (new.shard_count, new.shards)
    return has_shards and len(old.cases) == old.selected


def gaps(runs: Sequence[Run]) -> list[str]:
    """Why a comparison of these runs may have missed a regression. Equal shards leave no gap."""
    are_alike = len({(run.shard_count, run.shards) for run in runs}) == 1
    found = []
    for number, run in enumerate(runs, 1):
        if len(run.cases) < run.selected:
            found.append(f"run {number} stopped after {len(run.cases):,} of {run.selected:,} cases")
        if len(run.shards) < run.shard_count and not are_alike:
            found.append(f"run {number} has {len(run.shards)} of its {run.shard_count} shards")
    return found


def new_since(baseline: Run, run: Run) -> list[CaseChange]:
    """Findings that the baseline does not have, and paths that it does."""
    before = {result.id: result for result in baseline.cases}
    new = []
    for result in run.cases:
        old = before.get(result.id)
        if not result.as_expected and (old is None or old.verdict != result.verdict):
            new.append(CaseChange(result.id, Change.NEW_FAILURE, str(result.verdict)))
        elif old:
            new += [each for each in case_changes(old, result) if each.change in REGRESSIONS]
    return new


def case_changes(old: Result, new: Result) -> Iterator[CaseChange]:
    def change(kind: Change, detail: str = "") -> CaseChange:
        return CaseChange(new.id, kind, detail)

    verdicts = f"{old.verdict} -> {new.verdict}"
    lost, gained = _paths_only_in(old, new), _paths_only_in(new, old)
    if old.timing and new.timing:
        yield from (change(*found) for found in _time_changes(old.timing, new.timing))
    elif old.case != new.case and not (old.timing or new.timing):  # tuning picks its own keys
        yield change(Change.EDITED)
    if new.is_failure and not old.is_failure:
        yield change(Change.NEW_FAILURE, verdicts)
    elif new.is_failure and (worse := _worsening(old, new)):
        yield change(Change.WORSE, worse)
    elif new.is_failure and old.verdict != new.verdict:
        yield change(Change.OTHER_FAILURE, verdicts)
    elif old.is_failure and not new.is_failure and not lost:  # losing the path fixes nothing
        yield change(Change.FIXED, verdicts)
    if lost:
        yield change(Change.PATH_LOST, ", ".join(lost))
    if gained:
        yield change(Change.PATH_GAINED, ", ".join(gained))
    if not (old.is_failure or new.is_failure) and old.inputs_hash == new.inputs_hash:
        shared = (job for job in new.output_hashes if job in old.output_hashes)
        if jobs := [job for job in shared if old.output_hashes[job] != new.output_hashes[job]]:
            yield change(Change.BITS, ", ".join(jobs))


def _worsening(old: Result, new: Result) -> str:
    """What is wrong with a case that already failed, and was not before. Empty if nothing is."""
    # Other data would show the same fault in another number of elements.
    is_comparable = not old.mismatches or old.inputs_hash == new.inputs_hash
    if is_comparable and new.mismatches > old.mismatches:
        return f"wrong values: {old.mismatches:,} -> {new.mismatches:,}"
    if old.is_latent and new.phase:
        return f"{old.verdict} -> {new.verdict}"
    # Lines move when a shader is edited, so errors are counted by their rules alone.
    if added := _error_rules(new) - _error_rules(old):
        return f"new errors: {', '.join(sorted(added))}"
    return ""


def _error_rules(result: Result) -> Counter[str]:
    """Only undefined behaviour counts: other errors explain wrong values, which are counted."""
    errors = (each.rule for each in result.findings if each.level == Level.ERROR)
    return Counter(rule for rule in errors if rule in _HARMFUL_RULES)


def _time_changes(old: Timing, new: Timing) -> Iterator[tuple[Change, str]]:
    if old.size != new.size:
        yield Change.EDITED, "another size, so the times are not compared"
    elif new.is_slower_than(old) or old.is_slower_than(new):
        times = f"{milliseconds(old.seconds)} -> {milliseconds(new.seconds)}"
        detail = f"{times}, {new.seconds / old.seconds - 1:+.0%}; noise {new.noise(old):.0%}"
        yield Change.SLOWER if new.seconds > old.seconds else Change.FASTER, detail


def _paths_only_in(ran: Result, other: Result) -> list[PathName]:
    """A crash runs no path either, but only a path that the device lacks counts as lost."""
    absent = {missing.path for missing in other.missing}
    return [path for path in ran.paths if path in absent and path not in other.paths]


def _is_healed(change: Change, good: Result, later: Result) -> bool:
    if change == Change.SLOWER:
        was, now = good.timing, later.timing
        return bool(was and now and now.size == was.size and not now.is_slower_than(was))
    if change == Change.WORSE:
        return later.verdict != Verdict.SKIP and not _worsening(good, later)
    is_whole = set(good.paths) <= set(later.paths) and later.verdict != Verdict.SKIP
    return is_whole and (change == Change.PATH_LOST or not later.is_failure)


def _step(old: Run, new: Run) -> RunPair:
    before, after = ({result.id: result for result in run.cases} for run in (old, new))
    pairs = [(before[case_id], result) for case_id, result in after.items() if case_id in before]
    changes = [change for pair in pairs for change in case_changes(*pair)]
    changes += [
        CaseChange(i, Change.ADDED, str(after[i].verdict)) for i in after if i not in before
    ]
    changes += [CaseChange(case_id, Change.REMOVED) for case_id in before if case_id not in after]

    caveats = [
        f"The {name} changed too: {was} -> {now}."
        for name, was, now in (
            ("compiler", old.compiler, new.compiler),
            ("release of coopcheck", old.coopcheck, new.coopcheck),
            ("seed", old.seed, new.seed),
        )
        if was != now
    ]
    if any(was.timing and now.timing for was, now in pairs):
        caveats += _timing_caveats(old, new)
    if any(change.change in (Change.EDITED, Change.ADDED, Change.REMOVED) for change in changes):
        caveats.append("The cases changed too.")
    if recompiled := sum(has_other_spirv(*pair) for pair in pairs):
        caveats.append(f"The SPIR-V changed too, in {recompiled:,} of the cases.")
    caveats += [
        f"The {name} run is incomplete."
        for name, run in (("old", old), ("new", new))
        if not run.is_complete
    ]
    asked = old.device.features.keys() & new.device.features.keys()  # releases ask for more
    had, has = _abilities(old.device, asked), _abilities(new.device, asked)
    return RunPair(changes, sorted(had - has), sorted(has - had), caveats)


def _timing_caveats(old: Run, new: Run) -> Iterator[str]:
    if old.device.name != new.device.name:
        yield f"The times are of two devices: {old.device.name} -> {new.device.name}."
    if old.validated != new.validated:
        yield "Only one of the runs was timed under the validation layer."


def has_other_spirv(old: Result, new: Result) -> bool:
    return any(old.spirv_hashes.get(job, now) != now for job, now in new.spirv_hashes.items())


def _abilities(device: DeviceInfo, asked: set[str]) -> set[str]:
    return {name for name in asked if device.features[name]} | set(map(str, device.shapes))
