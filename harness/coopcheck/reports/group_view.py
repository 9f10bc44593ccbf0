"""The failures of each sweep as one line."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from coopcheck.cases.sweeps.groups import FailureGroup, causes
from coopcheck.reports.wording import counted


def lines(groups: Sequence[FailureGroup]) -> Iterator[str | Text]:
    for group in sorted(groups, key=lambda each: all(r.is_latent for r in each.failures)):
        is_expected = all(result.as_expected for result in group.failures)
        verdict = (group.failures[0].verdict, "yellow" if is_expected else "bold red")
        parts = [
            f"{len(group.failures):,} of {counted(group.tried, 'case')}",
            group.rule or "no simple rule fits",
        ]
        if group.working:
            parts.append(f"works with {', '.join(group.working)}")
        if found := causes(group):
            names = [
                f"{name} ({n:,})" if len(found) > 1 else name for name, n in found.most_common()
            ]
            parts.append(f"cause: {', '.join(names)}")
        note = " (as expected)" if is_expected else ""
        yield Text.assemble(verdict, f"{note}  {group.sweep}: {'; '.join(parts)}")
    if groups:
        yield ""
