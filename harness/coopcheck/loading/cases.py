"""Finds case files and captures, and selects among their cases."""

import os
import zlib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from coopcheck.base.errors import BadInputError
from coopcheck.base.resources import CASES
from coopcheck.capture.index import is_capture
from coopcheck.capture.kind import captured_cases
from coopcheck.capture.records import CONTENTS, INDEX
from coopcheck.cases.files.document import read_tables
from coopcheck.cases.files.sweep import MAX_CASES, Sweep
from coopcheck.loading.consent import require_consent
from coopcheck.loading.kinds import kinds_for
from coopcheck.model.case import Case


def load_cases(
    paths: Sequence[Path] = (),
    patterns: Sequence[str] = (),
    suite: str = "default",
    allow_python: bool = False,
) -> list[Case]:
    """The cases of these files, folders or captures, or with no paths the built-in suite.

    A pattern is any part of an id, and may have wildcards. A case that was only found in a folder
    is refused if it would run Python, unless `allow_python` is set.
    """
    files = {os.path.realpath(file): file for path in paths or [CASES] for file in case_files(path)}
    sweeps, total, left_out = [], 0, False
    captures = [file.parent for file in files.values() if file.name == INDEX]
    if len(captures) > 1:
        raise BadInputError(f"{captures[0]} and {captures[1]}: a run takes one capture at most")
    documents = (file for file in files.values() if file.name != INDEX)
    for table in (table for file in documents for table in read_tables(file)):
        sweep = Sweep(table, kinds_for(table.values))
        if sweep.suite not in ("default", suite):
            left_out = True
            continue
        sweeps.append(sweep)
        total += sweep.size
        if total > MAX_CASES:
            raise BadInputError(
                f"{table.place()}: this sweep has {sweep.size:,} cases; "
                f"the limit for a whole run is {MAX_CASES:,}"
            )

    cases: dict[str, Case] = {}
    for case in chain(*sweeps, *map(captured_cases, captures)):
        if (earlier := cases.setdefault(case.id, case)) is not case:
            remedy = f"{earlier.source} has it too; give one of them its own name or id"
            if earlier.source == case.source:
                remedy = "a list repeats a value"
            raise BadInputError(f"{case.source}: the id {case.id} is taken: {remedy}")

    wanted = [f"*{pattern.lower()}*" for pattern in patterns or [""]]
    chosen = [c for c in cases.values() if any(fnmatchcase(c.id.lower(), w) for w in wanted)]
    if not chosen:
        asked = f"-k {' '.join(patterns)}" if patterns else ", ".join(map(str, paths))
        more = ", and --suite full has more" if left_out else ""
        raise BadInputError(f"{asked}: no case matches; --list shows the ids{more}")
    if not paths:
        return [replace(case, is_built_in=True) for case in chosen]

    named = set(map(os.path.realpath, paths))
    trusted = {str(file) for real, file in files.items() if real in named}
    for case in chosen:
        if case.source.rpartition(":")[0] not in trusted:
            require_consent(case.parameters.stated(), case.source, allow_python)
    return chosen


def in_shard(cases: Sequence[Case], number: int, count: int) -> list[Case]:
    """Goes by the id alone, so that a case stays in its shard when others come and go."""
    return [
        case for case in cases if zlib.crc32(case.id.encode(errors="replace")) % count == number - 1
    ]


def case_files(path: Path) -> Iterator[Path]:
    """The file itself, the case files in a folder, or the index of a capture."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an over-long name)
        yield path
        return
    # A case file can run code, and a capture may be a stranger's: none is read inside one.
    if is_capture(path) or any((path / CONTENTS).glob("*.zst")):
        yield path / INDEX
        return
    found = [
        file
        for file in path.rglob("*.[tT][oO][mM][lL]")
        if not (
            file.is_dir() or any(is_capture(path / up) for up in file.relative_to(path).parents)
        )
    ]
    if not found:
        raise BadInputError(f"{path}: no .toml case files in this folder")
    yield from sorted(found, key=Path.as_posix)
