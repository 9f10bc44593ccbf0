"""The failures of each sweep as one line."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from coopcheck.cases.sweeps.groups import FailureGroup, causes


def lines(groups: Sequence[FailureGroup]) -> Iterator[str | Text]:
    for group in groups:
        is_expected = all(result.as_expected for result in group.failures)
        verdict = (group.failures[0].verdict, "yellow" if is_expected else "bold red")
        parts = [
            f"{len(group.failures):,} of {group.tried:,} cases",
            group.rule or "no simple rule fits",
        ]
        if group.working:
            parts.append(f"works with {', '.join(group.working)}")
        if found := causes(group):
            counted = (name + f" ({n:,})" * (len(found) > 1) for name, n in found.most_common())
            parts.append(f"cause: {', '.join(counted)}")
        note = " (as expected)" * is_expected
        yield Text.assemble(verdict, f"{note}  {group.sweep}: {'; '.join(parts)}")
    yield from [""] * bool(groups)
