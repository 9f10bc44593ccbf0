"""`coopcheck why` finds the case, and has a worker interpret it again."""

from pathlib import Path

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.base.workers.pool import Loss, run_task
from coopcheck.capture.index import is_capture, read_index
from coopcheck.capture.kind import case_of_entry
from coopcheck.commands import notify
from coopcheck.engines.vulkan.survey import find_targets
from coopcheck.loading.lookup import case_of, result_named
from coopcheck.loading.results import read_run
from coopcheck.model.capabilities import INTERPRETER
from coopcheck.model.case import Case
from coopcheck.reports.terminal import from_here, show
from coopcheck.why.task import STORING_INVOCATION, Why


def why(
    results: Path,
    case_id: str,
    at: str | None,
    offline: bool,
    allow_python: bool = False,
    invocation: int | None = None,
    workgroup: tuple[int, ...] | None = None,
) -> int:
    has_index = invocation not in (None, STORING_INVOCATION)
    if workgroup and not has_index:
        raise BadInputError("--workgroup needs --invocation with a number")
    if at and has_index:
        raise BadInputError(
            "--at and a number after --invocation both choose the invocation; give only one"
        )
    if is_capture(results):
        case = _dispatch_named(results, case_id)
        [target] = find_targets(notify, offline=offline, selector=INTERPRETER)
        task = Why(target.setup, 0, None, at, invocation, workgroup or ())
    else:
        run = read_run(results)
        earlier = result_named(run, case_id, results)
        case = case_of(earlier, results, allow_python)
        [target] = find_targets(notify, offline=offline, as_device=str(results))
        task = Why(target.setup, run.seed, earlier, at, invocation, workgroup or ())
    lines = run_task(task, case, target.launch, timeout=0)
    if isinstance(lines, Loss):
        raise NothingTestedError(f"{case_id}: a {lines.name} got in the way: {lines}")
    show(map(from_here, lines))
    return 0


def _dispatch_named(folder: Path, name: str) -> Case:
    """By its id, or in the first process by its number."""
    for entry in read_index(folder).entries.values():
        if name == entry.id or (not entry.process and name == str(entry.number)):
            return case_of_entry(folder.resolve(), entry)
    raise BadInputError(f"{folder}: no dispatch {name}; give an id from the report, or a number")
