"""Checks callbacks as `coopcheck decode` does, with nothing printed."""

from functools import partial

from msgspec.structs import replace

from coopcheck.base.workers.pool import run_tasks
from coopcheck.decode.kind import CallbackCase, cases_in_worker
from coopcheck.model.options import CheckOptions
from coopcheck.runner.runner import Runner


def check_requests(requests, target, **options):
    """By the name of its file, the result of each function that a request covers."""
    found = run_tasks(partial(cases_in_worker, target.setup), requests, target.launch, 1, 60)
    cases = {asked.source.file.name: own for asked, (own, _) in found}
    renamed = [replace(c, id=f"{name}/{c.id}") for name, own in cases.items() for c in own]
    runner = Runner(target, workers=2, check_options=CheckOptions(**options))
    results = {result.id: result for result in runner.run(renamed)}
    return {
        name: [replace(results[f"{name}/{c.id}"], id=c.id) for c in own]
        for name, own in cases.items()
    }


def check_sources(sources, target, **options):
    """Likewise, but only the result of each source's last function."""
    found = check_requests([CallbackCase(source=each) for each in sources], target, **options)
    return {name: results[-1] for name, results in found.items()}
