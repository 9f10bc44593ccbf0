"""coopcheck fuzz"""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from coopcheck.base.errors import BadInputError
from coopcheck.cases.files.writer import as_toml
from coopcheck.commands.testing import Options, Testing
from coopcheck.fuzz.batch import draw_batch
from coopcheck.fuzz.kind import BatchResult, RandomLayouts, check_batch
from coopcheck.model.result import Result
from coopcheck.reports import case_view, device_view
from coopcheck.reports.terminal import progress, show
from coopcheck.runner.runner import DEFAULT_WORKERS, Runner

MAX_BATCHES = 2**17  # many hours' worth


def fuzz(seconds: float, folder: Path, options: Options) -> int:
    if folder.exists() and not folder.is_dir():
        raise BadInputError(f"{folder}: --output needs a folder")
    testing = Testing(options)
    info, workers = testing.target.setup.info, options.workers or DEFAULT_WORKERS
    runner = Runner(
        testing.target, options.seed, workers=workers, timeout=options.timeout, check=check_batch
    )
    results = runner.run([RandomLayouts(number=n).case(options.seed) for n in range(MAX_BATCHES)])
    layouts: Counter[str] = Counter()
    known: set[tuple[object, ...]] = set()
    started, elapsed = time.monotonic(), 0.0

    with testing.reporting(), closing(results), progress(int(seconds)) as show_done:
        for result in results:
            if isinstance(result, BatchResult):
                layouts[result.case.get("operation", "load")] += result.layouts
                result = result.plain()
            else:  # the worker was lost, so the batch's first layout stands for it
                first = draw_batch(options.seed, result.case["number"], info).case()
                result = replace(result, case=first.parameters.stated())
            if result.as_expected or _signature(result) in known:
                testing.keep(result)
            else:
                testing.add(result)
                known.add(_signature(result))
                path = _save(result, folder, options.seed, device_view.title(info))
                show([f"Saved as {path}", ""])
            show_done(int(elapsed := time.monotonic() - started))
            if elapsed >= seconds:
                break
        show([_totals(layouts, elapsed), ""])
    return testing.exit_code()


def _totals(layouts: Counter[str], seconds: float) -> str:
    kinds = ", ".join(f"{count:,} {operation}" for operation, count in sorted(layouts.items()))
    rate = layouts.total() / seconds
    return f"{layouts.total():,} layouts ({kinds}), {rate:,.0f} a second. Each case is a batch."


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
