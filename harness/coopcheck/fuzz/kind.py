"""One batch of random layouts as a case, and the search for the one layout that fails in it."""

from typing import ClassVar

from msgspec.structs import asdict

from coopcheck.cases.jobs.tensor_plans import tensor_plan
from coopcheck.fuzz.batch import BATCH_SIZE, Batch, draw_batch
from coopcheck.model.case import Case
from coopcheck.model.jobs import Executor
from coopcheck.model.kind import Kind
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result
from coopcheck.runner.pipeline import check, context_for, examine_plan


class RandomLayouts(Kind, frozen=True, kw_only=True):
    """The worker draws the layouts, since that takes longer than checking them."""

    kind: ClassVar[str] = "random-layouts"

    number: int
    size: int = BATCH_SIZE

    def case(self, seed: int) -> Case:
        return Case(f"tensor/fuzz/{seed}-{self.number}", self)


class BatchResult(Result, frozen=True, kw_only=True):
    layouts: int  # that ran


def check_batch(case: Case, seed: int, device: Executor, options: CheckOptions) -> BatchResult:
    """The result is that of a `tensor` case, which can be saved and run by itself.

    A failure is bisected to one layout that fails alone, for the same cause or for none.
    """
    assert isinstance(case.parameters, RandomLayouts)
    batch = draw_batch(seed, case.parameters.number, device.info, case.parameters.size)
    remaining = range(len(batch.accesses))
    result = _check_part(batch, remaining, device, options)
    layouts = len(remaining) if result.paths else 0
    has_cause = bool(result.diagnosis and result.diagnosis.cause)

    def fails_alike(other: Result) -> bool:
        return bool(other.diagnosis and (has_cause or not other.diagnosis.cause))

    if result.disagreements:
        while half := len(remaining) // 2:
            in_first = fails_alike(_check_part(batch, remaining[:half], device, options))
            remaining = remaining[:half] if in_first else remaining[half:]
        if fails_alike(alone := check(batch.case(remaining[0]), seed, device, options)):
            result = alone
    return BatchResult(**asdict(result), layouts=layouts)


def _check_part(batch: Batch, part: range, device: Executor, options: CheckOptions) -> Result:
    whole, which = batch.case(), slice(part.start, part.stop)
    on_device = batch.template.batch(batch.accesses[which], batch.template.operation)
    plan = tensor_plan(on_device, batch.traced.select(which), whole.rng(batch.seed), device.info)
    context = context_for(whole, batch.seed, device, options)
    return examine_plan(Result.of(whole), plan, context).result
