"""Tries every candidate, then times the fastest of each benchmark afresh."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from statistics import median

from msgspec.structs import replace

from coopcheck.base.timing import Timing
from coopcheck.base.workers.pool import Loss, run_tasks
from coopcheck.bench.benchmarks import Benchmark
from coopcheck.bench.measure import Measured, Measurement, Meter, Schedule
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.engines.vulkan.survey import Target
from coopcheck.model.case import Case
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict
from coopcheck.runner.runner import lost


@dataclass(frozen=True)
class Tuner:
    target: Target
    schedule: Schedule
    seed: int = 0
    timeout: float = 60

    def steps(self, benchmarks: Sequence[Benchmark]) -> int:
        return sum(len(b.candidates) + self.schedule.rounds for b in benchmarks if b.candidates)

    def run(
        self, benchmarks: Sequence[Benchmark], step: Callable[[], None] = lambda: None
    ) -> Generator[Result]:
        """Yields a result for each candidate, and then one for each benchmark."""
        tuned: dict[str, Measured] = {}
        measurements = [
            Measurement(each) for benchmark in benchmarks for each in benchmark.candidates
        ]
        with closing(self._measure(measurements)) as outcomes:
            for measurement, measured in outcomes:
                step()
                tuned[measurement.candidate.id] = measured
                yield measured.result

        # The fastest of many was partly lucky, so its time while tuning is not the one reported.
        winners = {b.id: winner for b in benchmarks if (winner := _fastest(b, tuned))}
        rounds: dict[str, list[Measured]] = {
            measurement.candidate.id: [] for measurement in winners.values()
        }
        # Taking turns spreads each kernel's rounds over time, so that a drift shows in its spread.
        turns = list(winners.values()) * self.schedule.rounds
        turns.sort(key=lambda measurement: measurement.candidate.parameters.format)
        with closing(self._measure(turns)) as outcomes:
            for measurement, measured in outcomes:
                step()
                rounds[measurement.candidate.id].append(measured)

        for benchmark in benchmarks:
            if winner := winners.get(benchmark.id):
                yield _timed(benchmark, winner, rounds[winner.candidate.id], tuned)
            else:
                yield _untimed(benchmark, tuned)

    def _measure(
        self, measurements: Sequence[Measurement]
    ) -> Generator[tuple[Measurement, Measured]]:
        """In one worker: a second would disturb the times."""
        task = _Measure(self.target.setup, self.seed, self.schedule)
        with closing(
            run_tasks(task, measurements, self.target.launch, 1, self.timeout)
        ) as outcomes:
            for measurement, outcome in outcomes:
                if isinstance(outcome, Loss):
                    yield (
                        measurement,
                        Measured(lost(Result.of(measurement.candidate.case), outcome)),
                    )
                else:
                    yield measurement, outcome


def _right_ones(benchmark: Benchmark, tuned: dict[str, Measured]) -> list[Measurement]:
    samples = ((each, tuned[each.id].samples) for each in benchmark.candidates)
    return [Measurement(candidate, median(times)) for candidate, times in samples if times]


def _fastest(benchmark: Benchmark, tuned: dict[str, Measured]) -> Measurement | None:
    return min(
        _right_ones(benchmark, tuned),
        key=lambda measurement: measurement.seconds or 0,
        default=None,
    )


def _timed(
    benchmark: Benchmark, winner: Measurement, rounds: list[Measured], tuned: dict[str, Measured]
) -> Result:
    if failed := next((measured for measured in rounds if not measured.samples), None):
        return replace(failed.result, id=benchmark.id)
    best = winner.candidate.parameters
    timing = Timing.of(
        (best.m, best.n, best.k),
        best.tiling,
        [seconds for measured in rounds for seconds in measured.samples],
        {t.candidate.parameters.tiling: t.seconds or 0 for t in _right_ones(benchmark, tuned)},
    )
    return replace(rounds[0].result, id=benchmark.id, timing=timing, spirv_hashes={})


def _untimed(benchmark: Benchmark, tuned: dict[str, Measured]) -> Result:
    if not benchmark.candidates:
        return Result.of(Case(benchmark.id, benchmark.example), missing=benchmark.missing)
    results = [tuned[each.id].result for each in benchmark.candidates]
    return replace(min(results, key=lambda each: each.verdict == Verdict.SKIP), id=benchmark.id)


@dataclass(frozen=True)
class _Measure:
    setup: Setup
    seed: int
    schedule: Schedule

    def __call__(self, announce: Announce, measurement: Measurement) -> Measured:
        return _meter(self, announce).measure(measurement)


@cache
def _meter(task: _Measure, announce: Announce) -> Meter:
    return Meter(open_session(task.setup, announce), task.seed, task.schedule)
