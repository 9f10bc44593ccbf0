"""Line counts as an LCOV tracefile. The format is described in the manual page geninfo(1)."""

from collections.abc import Iterator

from coopcheck.base.text import printable
from coopcheck.line_coverage.counts import FileCounts, LineCounts


def as_lcov(counts: LineCounts) -> bytes:
    lines = (line for file in sorted(counts) for line in _record(file, counts[file]))
    return "".join(f"{line}\n" for line in lines).encode()


def _record(file: str, counts: FileCounts) -> Iterator[str]:
    yield "TN:"
    yield "SF:" + printable(file).replace("\n", " ")
    evaluated = {(each.line, each.ordinal) for each in counts.branches if each.count}
    for each in counts.branches:
        # A dash means that the condition itself was never evaluated.
        taken = each.count if (each.line, each.ordinal) in evaluated else "-"
        yield f"BRDA:{each.line},{each.ordinal},{each.arm},{taken}"
    yield f"BRF:{len(counts.branches)}"
    yield f"BRH:{sum(each.count > 0 for each in counts.branches)}"
    for line, count in sorted(counts.lines.items()):
        yield f"DA:{line},{count}"
    yield f"LF:{len(counts.lines)}"
    yield f"LH:{len(counts.lines) - len(counts.unreached)}"
    yield "end_of_record"
