"""The tasks that a worker runs to make a failure happen again, shrink it and bundle it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from coopcheck.base.errors import NothingTestedError
from coopcheck.decode.keys import CallbackKeys
from coopcheck.decode.kind import CallbackCase
from coopcheck.decode.samples import Samples, draw_samples, tolerance
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.case import Case
from coopcheck.model.jobs import Missing
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result
from coopcheck.repro.bundle import Bundle, bundle
from coopcheck.repro.shrink import shrink
from coopcheck.runner.pipeline import check, context_for, examine_plan, objected

UNLOCATED = CheckOptions(localise=False)  # a fault is located once it is small


@dataclass(frozen=True)
class CaseTasks:
    setup: Setup
    seed: int

    def shrink_case(self, announce: Announce, given: tuple[Case, Result]) -> tuple[Case, Result]:
        """Shrinks a failure that the worker survives. A faulty layout is probed only at the end."""
        session = open_session(self.setup, announce)
        attempt = partial(check, seed=self.seed, device=session, options=UNLOCATED)
        if given[0].parameters.objection():
            attempt = partial(objection_as_result, device=session.info)
        case, _ = shrink(given[0], expect_again(attempt(given[0]), given[1]), attempt)
        return case, check(case, self.seed, session, CheckOptions(run_invalid=True))

    def bundle_case(self, announce: Announce, given: tuple[Case, Result]) -> Bundle:
        case, result = given
        session, parameters = open_session(self.setup, announce), case.parameters
        if objection := parameters.objection():
            return bundle(result, parameters.probe(session.info, objection.is_legal), session)
        return bundle(result, parameters.plan(case.rng(self.seed), session.info), session)

    def bundle_callback(self, announce: Announce, given: tuple[Case, Result]) -> Bundle:
        """A callback has no sizes to shrink, so this looks for the fewest blocks that fail."""
        (case, recorded), session = given, open_session(self.setup, announce)
        assert isinstance(case.parameters, CallbackCase | CallbackKeys)
        wrapped = case.parameters.wrapped(session)
        samples = draw_samples(wrapped.format, case.rng(self.seed))
        if recorded.phase:
            return bundle(recorded, wrapped.plan(samples), session)

        candidates = []
        if recorded.diagnosis and (example := recorded.diagnosis.example):
            block = np.frombuffer(bytes.fromhex(example.hex), wrapped.format.block)
            expected = wrapped.format.decode(block)
            candidates.append(Samples(block, expected, tolerance(expected, False)))
        counts = [2**power for power in range(len(samples.blocks).bit_length() + 1)]
        candidates += [samples.first(count) for count in counts]
        context = context_for(case, self.seed, session, UNLOCATED)
        for plan in map(wrapped.plan, candidates):
            if (result := examine_plan(Result.of(case), plan, context).result).disagreements:
                return bundle(replace(result, diagnosis=recorded.diagnosis), plan, session)
        raise NothingTestedError(f"{recorded.id} decodes every value correctly on this device")


def objection_as_result(case: Case, device: DeviceInfo) -> Result:
    """Dispatches nothing, but notes whether the device could probe the case."""
    if not (objection := case.parameters.objection()):
        return Result.of(case)
    probe = case.parameters.probe(device, objection.is_legal)
    missing = tuple(job for job in (probe.jobs if probe else ()) if isinstance(job, Missing))
    return objected(Result.of(case, missing=missing), objection)


def expect_again(found: Result, recorded: Result) -> Result:
    if found.verdict != recorded.verdict:
        raise NothingTestedError(f"{found.id} was {recorded.verdict}, and is {found.verdict} here")
    return found
