"""How often the lines and branches of shader files were reached, in one case or in a whole run."""

from collections.abc import Iterable

from msgspec import Struct

from coopcheck.model.result import Result


class BranchCount(Struct, frozen=True, array_like=True):
    """One way out of an `if`, a loop's test or a `switch`."""

    line: int
    ordinal: int  # which of the branching instructions on that line
    arm: int  # for a condition 0 is true and 1 is false; for a switch 0 is the default
    count: int


class FileCounts(Struct):
    """A count is the number of times that some invocation ran a line, or took a branch."""

    lines: dict[int, int] = {}  # only the lines that have code
    branches: list[BranchCount] = []
    is_complete: bool = True  # otherwise a line may have been reached although its count is 0

    @property
    def unreached(self) -> list[int]:
        return sorted(line for line, count in self.lines.items() if not count)


LineCounts = dict[str, FileCounts]  # by the name of the file, as the shader has it


class CountedResult(Result, frozen=True, kw_only=True):
    """What a worker returns for a case whose lines it counted."""

    line_counts: LineCounts


def with_line_counts(result: Result, counts: LineCounts) -> CountedResult:
    fields = {name: getattr(result, name) for name in Result.__struct_fields__}
    return CountedResult(**fields, line_counts=counts)


def line_counts_of(result: Result) -> LineCounts:
    return result.line_counts if isinstance(result, CountedResult) else {}


def summed(parts: Iterable[LineCounts]) -> LineCounts:
    """Macros can give a file other code in each case. A line counts if it has code in any."""
    total: LineCounts = {}
    branches: dict[tuple[str, int, int, int], int] = {}
    for part in parts:
        for file, counts in part.items():
            own = total.setdefault(file, FileCounts())
            own.is_complete &= counts.is_complete
            for line, count in counts.lines.items():
                own.lines[line] = own.lines.get(line, 0) + count
            for each in counts.branches:
                key = file, each.line, each.ordinal, each.arm
                branches[key] = branches.get(key, 0) + each.count
    for (file, line, ordinal, arm), count in sorted(branches.items()):
        total[file].branches.append(BranchCount(line, ordinal, arm, count))
    return total
