"""Checks callbacks as `coopcheck decode` does, with nothing printed."""

from functools import partial

from msgspec.structs import replace

from coopcheck.base.workers.pool import run_tasks
from coopcheck.decode.kind import CallbackCase, cases_in_worker
from coopcheck.model.options import CheckOptions
from coopcheck.runner.runner import Runner


def check_sources(sources, target, **options):
    """By the name of its file, the result of each source's last function."""
    requests = [CallbackCase(source=source) for source in sources]
    found = run_tasks(partial(cases_in_worker, target.setup), requests, target.launch, 1, 60)
    cases = [replace(cases[-1], id=request.source.file.name) for request, (cases, _) in found]
    runner = Runner(target, workers=2, check_options=CheckOptions(**options))
    return {result.id: result for result in runner.run(cases)}
