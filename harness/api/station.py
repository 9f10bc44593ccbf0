"""A device, and a worker that stays between calls so that they are quick."""

import atexit
import logging
import os
from dataclasses import dataclass, field
from functools import cache, partial

from harness.api.checked import Checked, outputs_of
from harness.base.workers.pool import Loss, run_task
from harness.base.workers.process import Worker
from harness.check.flow import examine
from harness.check.result import Result
from harness.engines.vulkan.session import Announce, Setup, open_session
from harness.engines.vulkan.survey import DRIVER_VARIABLES, Target, choose, find_targets
from harness.model.case import Case
from harness.model.scrutiny import Scrutiny
from harness.spirv.reader import READING, crashed_on
from harness.suite.runner import Runner, lost

TIMEOUT = 60.0
_LOG = logging.getLogger("coopcheck")


@dataclass(frozen=True)
class Station:
    target: Target
    _spare: list[Worker] = field(default_factory=list)

    @classmethod
    def on(
        cls,
        device: str | int | None,
        as_device: str | None = None,
        validate: bool = False,
        offline: bool = False,
    ) -> "Station":
        # A forked process must not talk to its parent's worker.
        setting = (os.getpid(), *map(os.getenv, DRIVER_VARIABLES))
        return _station(
            None if device is None else str(device), as_device, validate, offline, setting
        )

    def check(
        self, case: Case, seed: int = 0, scrutiny: Scrutiny | None = None, timeout: float = TIMEOUT
    ) -> Checked:
        scrutiny, launch = scrutiny or Scrutiny(), self.target.launch
        task = partial(_examine, self.target.setup, seed, scrutiny)
        found = run_task(task, case, launch, timeout, self._spare)
        if isinstance(found, Loss):
            if found.label == READING:
                raise crashed_on(str(case.parameters.shader), found.cause, READING)
            found = Checked.around(lost(Result.of(case), found), {})
        runner = Runner(self.target, seed, workers=1, timeout=timeout, scrutiny=scrutiny)
        confirmed = [found, *runner.confirm([case], {case.id: found})][-1]
        return Checked.around(confirmed, found.outputs)

    def close(self, owner: int) -> None:
        while self._spare and owner == os.getpid():
            self._spare.pop().stop()


@cache
def _station(
    device: str | None, as_device: str | None, validate: bool, offline: bool, setting: object
) -> Station:
    targets = find_targets(
        _LOG.info, validate=validate, offline=offline, selector=device, as_device=as_device
    )
    station = Station(choose(targets, device))
    atexit.register(station.close, os.getpid())
    return station


def _examine(
    setup: Setup, seed: int, scrutiny: Scrutiny, announce: Announce, case: Case
) -> Checked:
    session = open_session(setup, announce)
    session.compiler.compile.cache_clear()  # the caller may have edited a file since
    found = examine(case, seed, session, scrutiny=scrutiny)
    return Checked.around(found.result, outputs_of(found))
