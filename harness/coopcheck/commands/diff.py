"""coopcheck diff"""

import os
from collections.abc import Sequence
from pathlib import Path

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.compare.changes import gaps, regressions
from coopcheck.loading.results import read_runs
from coopcheck.model.result import Run
from coopcheck.reports import diff_view
from coopcheck.reports.files import check_writable, write_file
from coopcheck.reports.page import as_html
from coopcheck.reports.terminal import show


def diff(paths: Sequence[Path], html_path: Path | None, all_ids: bool) -> int:
    runs = read_runs(paths)
    if len(runs) < 2 and not html_path:
        raise BadInputError("these files are one run: give a second, or --html to look at it")
    if html_path and os.path.realpath(html_path) in map(os.path.realpath, paths):
        raise BadInputError(f"{html_path}: the page would overwrite a result file")
    return compare_runs(runs, html_path, all_ids)


def compare_runs(runs: Sequence[Run], html_path: Path | None, all_ids: bool = False) -> int:
    if html_path:
        check_writable(html_path)
        write_file(html_path, as_html(runs))
    show(diff_view.lines(runs, all_ids))
    if regressions(runs):
        return 1
    if len(runs) > 1 and (missing := gaps(runs)):
        raise NothingTestedError(f"the comparison is incomplete: {'; '.join(missing)}")
    return 0
