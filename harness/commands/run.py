"""coopcheck run"""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from harness.casefile.loader import load_cases
from harness.commands import notify
from harness.errors import NothingTestedError
from harness.reports import case_view, device_view, run_view
from harness.reports.json_file import check_writable, write_json
from harness.reports.terminal import progress, show
from harness.result import Result, Run
from harness.runner import DEFAULT_WORKERS, run_cases
from harness.toolchain.survey import choose, find_targets
from harness.verdict import CLEAN, Verdict

CASES_SHOWN_IN_FULL = 10


def list_cases(*, paths: Sequence[Path], patterns: Sequence[str]) -> int:
    show(["\n".join(case.id for case in load_cases(paths, patterns))])
    return 0


def run(
    *,
    paths: Sequence[Path],
    patterns: Sequence[str],
    device: str | None,
    seed: int,
    json_path: Path | None,
    validate: bool,
    require: str | None,
    workers: int | None,
    timeout: float,
    offline: bool,
) -> int:
    cases = load_cases(paths, patterns)
    if json_path:
        check_writable(json_path)
    target = choose(
        find_targets(notify, validate=validate, offline=offline, selector=device), device
    )
    show([f"Device: {device_view.title(target.setup.info)}", ""])

    started = time.monotonic()
    results: dict[str, Result] = {}
    running = run_cases(
        cases, target, seed=seed, workers=workers or DEFAULT_WORKERS, timeout=timeout
    )
    try:
        with closing(running):
            _follow(running, len(cases), results)
    finally:  # also after Ctrl-C, or a shader that does not compile
        outcome = Run(
            coopcheck=version("coopcheck"),
            device=target.setup.info,
            seed=seed,
            validated=validate,
            selected=len(cases),
            seconds=round(time.monotonic() - started, 2),
            cases=[results[case.id] for case in cases if case.id in results],
        )
        if json_path and results:
            write_json(json_path, outcome)
        if results:
            show(run_view.summary(outcome))
    return _exit_code(outcome, require)


def _follow(running: Iterable[Result], total: int, results: dict[str, Result]) -> None:
    shown_in_full = 0
    with progress(total) as advance:
        for result in running:
            results[result.id] = result
            advance()
            if result.as_expected and result.verdict in CLEAN:
                continue
            show([case_view.headline(result), *case_view.explanation(result)])
            if result.disagreements and shown_in_full < CASES_SHOWN_IN_FULL:
                shown_in_full += 1
                show(case_view.evidence(result))
            show([""])


def _exit_code(outcome: Run, require: str | None) -> int:
    if outcome.findings:
        return 1
    if all(result.verdict == Verdict.SKIP for result in outcome.cases):
        raise NothingTestedError("this device could run none of the cases")
    if require and (unmet := sum(result.lacks_hardware for result in outcome.cases)):
        count = run_view.counted(unmet, "case")
        raise NothingTestedError(f"--require hardware: the hardware path of {count} did not run")
    return 0
