"""One batch of the fuzzer. Its seed, its number and the device's types decide all of it."""

from dataclasses import dataclass
from random import Random
from typing import cast

import numpy as np
from msgspec.structs import replace

from harness.addressing import rules
from harness.addressing.access import Access
from harness.addressing.model import Trace, trace
from harness.capabilities import DeviceInfo
from harness.casefile.case import Case
from harness.check import check, check_plan
from harness.device.session import Executor
from harness.fuzz.generate import MAX_EXTENT, draw_access, draw_template
from harness.kinds.tensor import LAYOUT_KEYS, Tensor
from harness.plan.tensor_plans import tensor_plan
from harness.result import Result
from harness.verdict import CLEAN

BATCH_SIZE = 2048
BATCHES_PER_PIPELINE = 4
PROBE_SHARE = 8  # a probe returns up to eleven matrices a layout, so its batches are smaller


@dataclass(frozen=True)
class Batch:
    seed: int
    number: int
    template: Tensor
    accesses: list[Access]
    traced: Trace

    def case(self, which: int | None = None) -> Case:
        """One of the accesses as a case of its own; or the first, standing for the whole batch."""
        access = self.accesses[which or 0]
        parameters = replace(self.template, **{key: getattr(access, key) for key in LAYOUT_KEYS})
        name = f"{self.seed}-{self.number}" + ("" if which is None else f"-{which}")
        return Case(f"tensor/fuzz/{name}", parameters)


@dataclass(frozen=True)
class Checked:
    result: Result
    layouts: int


def draw_batch(seed: int, number: int, device: DeviceInfo, size: int = BATCH_SIZE) -> Batch:
    template = draw_template(Random(f"{seed}/{number // BATCHES_PER_PIPELINE}"), device)
    if template.parameters == "constant":
        size = 1  # each layout is a pipeline
    elif template.operation == "probe":
        size = max(1, size // PROBE_SHARE)

    rng, fixed = Random(f"{seed}/{number}/values"), template.access
    while True:
        drawn = (draw_access(rng, fixed) for _ in range(size))
        accesses = [a for a in drawn if not rules.broken_setter_rule(a) and a.extent <= MAX_EXTENT]
        if not accesses:
            continue
        traced = trace(accesses)
        legal = np.flatnonzero(rules.keeps_element_rules(accesses, traced))
        if legal.size:
            traced = traced if legal.size == len(accesses) else traced.select(legal)
            return Batch(seed, number, template, [accesses[i] for i in legal], traced)


def check_batch(batch: Batch, device: Executor) -> Checked:
    """A failure is narrowed to one layout, if that layout also fails alone."""
    whole, template = batch.case(), batch.template
    on_device = template.batch(batch.accesses, template.operation)
    plan = tensor_plan(on_device, batch.traced, whole.rng(batch.seed), device.info)
    result = check_plan(whole, plan, device)
    layouts = len(batch.accesses) if result.paths else 0

    for seen in (seen for found in result.disagreements for seen in found.first):
        which = on_device.access_behind(seen.row, cast(int, seen.origin.get("index", 0)))
        alone = check(batch.case(which), batch.seed, device)
        if alone.verdict not in CLEAN:
            return Checked(alone, layouts)
    return Checked(result, layouts)
