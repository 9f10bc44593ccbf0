"""coopcheck why"""

from pathlib import Path

from coopcheck.base.errors import NothingTestedError
from coopcheck.base.workers.pool import Loss, run_task
from coopcheck.commands import notify
from coopcheck.engines.vulkan.survey import find_targets
from coopcheck.loading.lookup import case_of, result_named
from coopcheck.loading.results import read_run
from coopcheck.reports.terminal import from_here, show
from coopcheck.why import Why


def why(results: Path, case_id: str, at: str | None, offline: bool) -> int:
    run = read_run(results)
    earlier = result_named(run, case_id, results)
    [target] = find_targets(notify, offline=offline, as_device=str(results))
    task = Why(target.setup, run.seed, earlier, at)
    lines = run_task(task, case_of(earlier, results), target.launch, timeout=0)
    if isinstance(lines, Loss):
        raise NothingTestedError(f"{case_id}: a {lines.name} got in the way: {lines}")
    show(map(from_here, lines))
    return 0
