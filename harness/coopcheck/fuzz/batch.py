"""One batch of the fuzzer. Its seed, its number and the device's types decide all of it."""

from dataclasses import dataclass
from random import Random

import numpy as np
from msgspec.structs import replace

from coopcheck.cases.kinds.tensor import LAYOUT_KEYS, Tensor
from coopcheck.fuzz.generate import MAX_EXTENT, draw_access, draw_template
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.case import Case
from coopcheck.numerics.addressing import rules
from coopcheck.numerics.addressing.access import Access
from coopcheck.numerics.addressing.model import AddressTrace, trace

BATCH_SIZE = 2048
BATCHES_PER_PIPELINE = 4
PROBE_SHARE = 8  # a probe returns up to eleven matrices a layout, so its batches are smaller


@dataclass(frozen=True)
class Batch:
    seed: int
    number: int
    template: Tensor
    accesses: list[Access]
    traced: AddressTrace

    def case(self, which: int | None = None) -> Case:
        """Makes a case of one access. By default the first one stands for the whole batch."""
        access = self.accesses[which or 0]
        parameters = replace(self.template, **{key: getattr(access, key) for key in LAYOUT_KEYS})
        name = f"{self.seed}-{self.number}" + ("" if which is None else f"-{which}")
        return Case(f"tensor/fuzz/{name}", parameters)


def draw_batch(seed: int, number: int, device: DeviceInfo, size: int = BATCH_SIZE) -> Batch:
    template = draw_template(Random(f"{seed}/{number // BATCHES_PER_PIPELINE}"), device)
    if template.parameters == "constant":
        size = 1  # each layout is a pipeline
    elif template.operation == "probe":
        size = max(1, size // PROBE_SHARE)

    rng, fixed = Random(f"{seed}/{number}/values"), template.access
    while True:
        drawn = (draw_access(rng, fixed) for _ in range(size))
        accesses = [a for a in drawn if _is_fit(a, template)]
        if not accesses:
            continue
        traced = trace(accesses)
        legal = np.flatnonzero(rules.keeps_element_rules(accesses, traced))
        if legal.size:
            traced = traced if legal.size == len(accesses) else traced.select(legal)
            return Batch(seed, number, template, [accesses[i] for i in legal], traced)


def _is_fit(access: Access, template: Tensor) -> bool:
    is_safe = not template.is_dangerous(access)
    return is_safe and not rules.broken_setter_rule(access) and access.extent <= MAX_EXTENT
