"""coopcheck diff"""

import os
from collections.abc import Sequence
from pathlib import Path

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.base.toolchain import locations
from coopcheck.base.workers.pool import Loss, run_task
from coopcheck.base.workers.process import Launch
from coopcheck.capture.index import is_capture
from coopcheck.compare.captures import compare_in_worker
from coopcheck.compare.changes import gaps, regressions
from coopcheck.loading.results import read_runs
from coopcheck.model.result import Run
from coopcheck.reports import diff_view, divergence_page, divergence_view
from coopcheck.reports.files import as_json, check_distinct, check_writable, write_file
from coopcheck.reports.page import as_html
from coopcheck.reports.terminal import show


def diff(
    paths: Sequence[Path], json_path: Path | None, html_path: Path | None, all_ids: bool
) -> int:
    if any(map(os.path.isdir, paths)):
        return _compare_captures(paths, json_path, html_path)
    if json_path:
        raise BadInputError("--json is for two capture folders, and these are result files")
    runs = read_runs(paths)
    if len(runs) < 2 and not html_path:
        raise BadInputError("these files are one run: give a second, or --html to look at it")
    if html_path and os.path.realpath(html_path) in map(os.path.realpath, paths):
        raise BadInputError(f"{html_path}: the page would overwrite a result file")
    return compare_runs(runs, html_path, all_ids)


def _compare_captures(paths: Sequence[Path], json_path: Path | None, html_path: Path | None) -> int:
    for path in paths:
        if not is_capture(path):
            raise BadInputError(
                f"{path}: this is not a capture folder. Give two folders that `coopcheck capture` "
                "wrote, or only result files"
            )
    if len(paths) != 2:
        raise BadInputError(f"give two capture folders, the good run first, and not {len(paths)}")
    check_distinct({"--json": json_path, "--html": html_path})
    for path in filter(None, (json_path, html_path)):
        check_writable(path)
    # A worker reads the shaders, which may come from a stranger.
    launch = Launch(libraries=locations.preloads(validate=False))
    comparison = run_task(compare_in_worker, list(paths), launch, timeout=0)
    if isinstance(comparison, Loss):
        raise NothingTestedError(f"the comparison did not finish: {comparison}")
    if json_path:
        write_file(json_path, as_json(comparison))
    if html_path:
        write_file(html_path, divergence_page.as_html(comparison))
    show(divergence_view.lines(comparison))
    if comparison.divergence:
        return 1
    return 0 if comparison.conclusion == "agree" else NothingTestedError.exit_code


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
