"""coopcheck repro"""

from pathlib import Path

from msgspec.structs import replace

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.base.workers.pool import Item, Loss, Task, Value, run_task
from coopcheck.commands import notify
from coopcheck.commands.testing import Options, open_target
from coopcheck.decode.keys import CallbackKeys
from coopcheck.decode.kind import CallbackCase
from coopcheck.loading.lookup import case_of, result_named
from coopcheck.loading.results import read_run
from coopcheck.model.case import Case
from coopcheck.model.result import Result, Run
from coopcheck.model.verdict import CLEAN
from coopcheck.reports import case_view
from coopcheck.reports.terminal import show
from coopcheck.repro.folder import check_is_empty, write_folder
from coopcheck.repro.shrink import shrink
from coopcheck.repro.tasks import CaseTasks, expect_again
from coopcheck.repro.whole import WHOLE_KINDS, reproduce
from coopcheck.runner.runner import Runner


def repro(
    results: Path,
    case_id: str,
    folder: Path,
    driver: str | None,
    options: Options,
    seconds: float = 600,
    allow_python: bool = False,
) -> int:
    run = read_run(results)
    recorded = _failure(run, case_id, results)
    source = case_of(recorded, results, allow_python)
    check_is_empty(folder)
    target = open_target(options, driver)
    tasks = CaseTasks(target.setup, run.seed)
    here = replace(run, device=target.setup.info, compiler=target.setup.compiler_version)
    if source.parameters.kind in WHOLE_KINDS:
        told = reproduce(source, recorded, target, here, folder, options.timeout, seconds, notify)
        show([*told, f"Wrote {folder}; its README.md has the report and the build commands."])
        return 0

    def in_worker(task: Task[Item, Value], item: Item) -> Value:
        outcome = run_task(task, item, target.launch, options.timeout)
        if isinstance(outcome, Loss):
            raise NothingTestedError(f"{case_id}: a {outcome.name} got in the way: {outcome}")
        return outcome

    def in_own_worker(case: Case) -> Result:
        [result] = Runner(target, run.seed, timeout=options.timeout).run([case])
        return result

    case = None
    if isinstance(source.parameters, CallbackCase | CallbackKeys):
        bundle = in_worker(tasks.bundle_callback, (source, recorded))
    else:
        if recorded.phase:
            case, result = shrink(
                source, expect_again(in_own_worker(source), recorded), in_own_worker
            )
        else:
            case, result = in_worker(tasks.shrink_case, (source, recorded))
        bundle = in_worker(tasks.bundle_case, (case, result))

    write_folder(folder, bundle, case, here)
    show([case_view.headline(bundle.result), *case_view.explanation(bundle.result), ""])
    if case:
        show([f"Shrunk to: {', '.join(f'{k} = {v}' for k, v in case.parameters.stated().items())}"])
    show([f"Wrote {folder}; its README.md has the report and the build commands."])
    return 0


def _failure(run: Run, case_id: str, path: Path) -> Result:
    if (result := result_named(run, case_id, path)).verdict in CLEAN:
        raise BadInputError(f"{path}: {case_id} is {result.verdict}, not a failure")
    return result
