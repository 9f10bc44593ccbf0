"""From cases to a Run, with nothing printed."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing

from coopcheck.base.version import VERSION
from coopcheck.base.workers.phases import Phase
from coopcheck.base.workers.pool import Loss
from coopcheck.cases.sweeps.groups import failure_groups, with_rules
from coopcheck.engines.vulkan.survey import Target
from coopcheck.model.case import Case
from coopcheck.model.result import Result, Run
from coopcheck.runner.runner import Runner, lost

TOOK_THE_RUN_DOWN = Loss(
    False,
    Phase.DISPATCH,
    "",
    "the whole run ended twice during this case, once with it alone",
)


def run_cases(runner: Runner, cases: Sequence[Case]) -> Run:
    started = time.monotonic()
    with closing(results_of(runner, cases, {}, {})) as arriving:
        results = {result.id: result for result in arriving}
    ordered = [results[case.id] for case in cases]
    return as_run(runner.target, runner.seed, ordered, len(cases), time.monotonic() - started)


def results_of(
    runner: Runner, cases: Sequence[Case], done: Mapping[str, Result], in_flight: Mapping[str, bool]
) -> Generator[Result]:
    """Of the cases that are not `done`; then the findings once more, as their repeats leave them.

    `in_flight` has the cases that a killed run had begun, and whether each ran alone.
    """
    results = dict(done)

    def left() -> list[Case]:
        return [case for case in cases if case.id not in results]

    def stages() -> Generator[Result]:
        for case in left():
            if in_flight.get(case.id):
                yield lost(Result.of(case), TOOK_THE_RUN_DOWN)
        yield from runner.run([case for case in left() if case.id in in_flight], alone=True)
        yield from runner.run(left())
        yield from runner.confirm([case for case in cases if not in_flight.get(case.id)], results)

    with closing(stages()) as arriving:
        for result in arriving:
            results[result.id] = result
            yield result


def as_run(
    target: Target,
    seed: int,
    results: Sequence[Result],
    selected: int,
    seconds: float,
    shard: tuple[int, int] = (1, 1),
) -> Run:
    return Run(
        coopcheck=VERSION,
        compiler=target.setup.compiler_version,
        device=target.setup.info,
        seed=seed,
        validated=target.setup.validate,
        shards=(shard[0],),
        shard_count=shard[1],
        selected=selected,
        seconds=round(seconds, 2),
        cases=with_rules(results, failure_groups(results)),
    )
