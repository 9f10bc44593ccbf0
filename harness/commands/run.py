"""coopcheck run"""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from harness.casefile.loader import load_cases
from harness.commands.testing import Options, Testing
from harness.reports.terminal import progress, show
from harness.runner import DEFAULT_WORKERS, run_cases


def list_cases(paths: Sequence[Path], patterns: Sequence[str]) -> int:
    show(["\n".join(case.id for case in load_cases(paths, patterns))])
    return 0


def run(paths: Sequence[Path], patterns: Sequence[str], run_invalid: bool, options: Options) -> int:
    cases = load_cases(paths, patterns)
    testing = Testing(options)
    results = run_cases(
        cases,
        testing.target,
        seed=options.seed,
        run_invalid=run_invalid,
        workers=options.workers or DEFAULT_WORKERS,
        timeout=options.timeout,
    )
    order = [case.id for case in cases]
    with testing.reporting(order), closing(results), progress(len(cases)) as show_done:
        for result in results:
            testing.add(result)
            show_done(len(testing.results))
    return testing.exit_code()
