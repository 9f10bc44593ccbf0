"""coopcheck fuzz"""

import time
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

from coopcheck.base.errors import BadInputError
from coopcheck.base.workers.pool import Loss, run_tasks
from coopcheck.cases.files.writer import as_toml
from coopcheck.commands.testing import Options, Testing
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.fuzz.batch import CheckedBatch, check_batch, draw_batch
from coopcheck.model.result import Result
from coopcheck.reports import case_view, device_view
from coopcheck.reports.terminal import progress, show
from coopcheck.runner.runner import DEFAULT_WORKERS, lost

BATCH_NUMBERS = range(2**24)


def fuzz(seconds: float, folder: Path, options: Options) -> int:
    if folder.exists() and not folder.is_dir():
        raise BadInputError(f"{folder}: --output needs a folder")
    testing = Testing(options)
    setup, workers = testing.target.setup, options.workers or DEFAULT_WORKERS
    task = partial(_check_in_worker, setup, options.seed)
    batches = run_tasks(task, BATCH_NUMBERS, testing.target.launch, workers, options.timeout)
    layouts: Counter[str] = Counter()
    known: set[tuple[object, ...]] = set()
    started, elapsed = time.monotonic(), 0.0

    with testing.reporting(), closing(batches), progress(int(seconds)) as show_done:
        for number, checked in batches:
            if isinstance(checked, Loss):
                case = draw_batch(options.seed, number, setup.info).case()
                checked = CheckedBatch(lost(Result.of(case), checked), 0)
            result = checked.result
            layouts[result.case.get("operation", "load")] += checked.layouts
            if result.as_expected or _signature(result) in known:
                testing.keep(result)
            else:
                testing.add(result)
                known.add(_signature(result))
                path = _save(result, folder, options.seed, device_view.title(setup.info))
                show([f"Saved as {path}", ""])
            show_done(int(elapsed := time.monotonic() - started))
            if elapsed >= seconds:
                break
        kinds = ", ".join(f"{count:,} {operation}" for operation, count in sorted(layouts.items()))
        rate = layouts.total() / elapsed
        show(
            [f"{layouts.total():,} layouts ({kinds}), {rate:,.0f} a second. A case is a batch.", ""]
        )
    return testing.exit_code()


def _check_in_worker(setup: Setup, seed: int, announce: Announce, number: int) -> CheckedBatch:
    return check_batch(draw_batch(seed, number, setup.info), open_session(setup, announce))


def _signature(result: Result) -> tuple[object, ...]:
    """Failures are distinct if they differ in cause or, without one, in symptoms or setters."""
    if result.diagnosis and result.diagnosis.cause:
        return (result.diagnosis.cause,)
    if result.case.get("parameters") == "constant":  # compiled one by one, so each stands alone
        return (result.id,)
    how = [(found.job, *found.counts) for found in result.disagreements]
    fixed = [result.case.get(key) for key in ("operation", "clamp")]
    calls = [
        key in result.case for key in ("block", "permute", "view_dims", "view_strides", "clip")
    ]
    return result.verdict, result.phase, *how, *fixed, *calls


def _save(result: Result, folder: Path, seed: int, device: str) -> Path:
    path = folder / f"{result.id.rpartition('/')[2]}.toml"
    summary = "\n".join(case_view.explanation(result))
    comment = f"{result.verdict} on {device}, with --seed {seed}\n{summary}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(as_toml(result.id, result.case, comment), encoding="utf-8")
    except OSError as error:
        raise BadInputError(f"{path}: cannot write: {error.strerror}") from error
    return path
