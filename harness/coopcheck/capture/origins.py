"""Says in which dispatch of a capture the first NaN and the first infinity were made.

Two things are known of each dispatch. The recorder has looked for non-finite values among the
floats that it stored, and the interpreter has noted any arithmetic that made one from finite
operands. Neither is enough alone: a stored NaN may be a mere copy, and an overflow may be harmless,
as in 1 / (1 + exp(x)). So the search starts from a stored value, and then asks who made it.
"""

from collections.abc import Iterator, Sequence

from coopcheck.capture.index import Index
from coopcheck.capture.records import IndexEntry, NonFinite
from coopcheck.model.finding import Finding
from coopcheck.model.result import Result

_SPELT = {"nan": "NaN", "inf": "infinity", "-inf": "negative infinity"}


def origins(index: Index, results: Sequence[Result]) -> Iterator[str]:
    """The first infinity, unless a NaN comes before it; and the first NaN."""
    by_id = {result.id: result for result in results}
    # By rule, the latest dispatch that made such a value and may have stored it as integers.
    hidden: dict[str, tuple[IndexEntry, Finding]] = {}
    has_infinity = False
    for entry in index.entries.values():
        result = by_id.get(entry.id)
        causes = {each.rule: each for each in reversed(result.findings if result else ())}
        if found := entry.non_finite:
            is_nan = found.value == "nan"
            rule = "non-finite" if is_nan else "overflow"
            cause = causes.get(rule)
            if _is_made_here(found, cause, result):
                cause = cause or causes.get("non-finite") or causes.get("overflow")
                # -inf is what a mask is made of, so it counts only where arithmetic made it.
                said = _made_by(entry, found, cause) if cause or found.value != "-inf" else []
            elif rule in hidden:
                said = _copied_from(*hidden[rule], entry, found)
            else:
                said = _inherited(entry, found, index.header.is_selection) if is_nan else []
            if is_nan:
                yield from said
                return
            if said and not has_infinity:
                has_infinity = True
                yield from said
        if entry.has_untyped_output:
            hidden |= {r: (entry, causes[r]) for r in ("non-finite", "overflow") if r in causes}


def _is_made_here(found: NonFinite, cause: Finding | None, result: Result | None) -> bool:
    if found.inputs_had_such:  # an overflow beside an infinite input may be the harmless kind
        return cause is not None and found.value == "nan"
    return cause is not None or bool(result and result.mismatches) or not found.may_be_copied


def _named(entry: IndexEntry) -> str:
    return f"dispatch {entry.number}, {entry.pipeline}"


def _located(found: NonFinite) -> str:
    return f"{found.count:,} in {found.buffer}, from element {found.element:,}"


def _indented(cause: Finding | None) -> list[str]:
    return [f"  {line}" for line in str(cause or "").splitlines()]


def _made_by(entry: IndexEntry, found: NonFinite, cause: Finding | None) -> list[str]:
    said = f"The first {_SPELT[found.value]} is made by {_named(entry)}"
    if not (found.inputs_had_such or found.may_be_copied):
        said += ", from inputs that have none"
    return [f"{said}: {_located(found)}.", *_indented(cause)]


def _copied_from(
    maker: IndexEntry, cause: Finding, entry: IndexEntry, found: NonFinite
) -> list[str]:
    return [
        f"The first {_SPELT[found.value]} is probably made by {_named(maker)}, whose output is not "
        f"declared as floats. It first shows as a float in {_named(entry)}: {_located(found)}.",
        *_indented(cause),
    ]


def _inherited(entry: IndexEntry, found: NonFinite, is_selection: bool) -> list[str]:
    if found.inputs_had_such:
        inputs = "Its inputs hold some already."
    else:
        inputs = "It may be a copy from an input that is not declared as floats."
    if is_selection:
        advice = f"--range 0-{entry.number} records every dispatch that could have made them."
    else:
        advice = "No earlier dispatch is known to make one, so look at what the program uploads."
    return [
        f"The first NaN that was recorded comes out of {_named(entry)}: {_located(found)}.",
        f"  {inputs} {advice}",
    ]
