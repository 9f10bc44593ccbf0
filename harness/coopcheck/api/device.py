"""A device, and a worker that stays between calls so that they are quick."""

import atexit
import logging
import os
from dataclasses import dataclass, field
from functools import cache, partial

from coopcheck.api.checked import Checked, outputs_of
from coopcheck.base.workers.pool import Loss, run_task
from coopcheck.base.workers.process import Worker
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.engines.vulkan.survey import DRIVER_VARIABLES, Target, choose, find_targets
from coopcheck.model.case import Case
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result
from coopcheck.runner.pipeline import examine
from coopcheck.runner.runner import Runner, lost
from coopcheck.spirv.reader import READING, crashed_on

TIMEOUT = 60.0
_LOG = logging.getLogger("coopcheck")


@dataclass(frozen=True)
class OpenDevice:
    target: Target
    _spare: list[Worker] = field(default_factory=list)

    @classmethod
    def on(
        cls,
        device: str | int | None,
        as_device: str | None = None,
        validate: bool = False,
        offline: bool = False,
    ) -> "OpenDevice":
        # A forked process must not talk to its parent's worker.
        setting = (os.getpid(), *map(os.getenv, DRIVER_VARIABLES))
        return _opened(
            None if device is None else str(device), as_device, validate, offline, setting
        )

    def check(
        self,
        case: Case,
        seed: int = 0,
        check_options: CheckOptions | None = None,
        timeout: float = TIMEOUT,
    ) -> Checked:
        check_options, launch = check_options or CheckOptions(), self.target.launch
        task = partial(_examine, self.target.setup, seed, check_options)
        found = run_task(task, case, launch, timeout, self._spare)
        if isinstance(found, Loss):
            if found.label == READING:
                raise crashed_on(str(case.parameters.shader), found.cause, READING)
            found = Checked.around(lost(Result.of(case), found), {})
        runner = Runner(self.target, seed, workers=1, timeout=timeout, check_options=check_options)
        confirmed = [found, *runner.confirm([case], {case.id: found})][-1]
        return Checked.around(confirmed, found.outputs)

    def close(self, owner: int) -> None:
        while self._spare and owner == os.getpid():
            self._spare.pop().stop()


@cache
def _opened(
    device: str | None, as_device: str | None, validate: bool, offline: bool, setting: object
) -> OpenDevice:
    targets = find_targets(
        _LOG.info, validate=validate, offline=offline, selector=device, as_device=as_device
    )
    opened = OpenDevice(choose(targets, device))
    atexit.register(opened.close, os.getpid())
    return opened


def _examine(
    setup: Setup, seed: int, check_options: CheckOptions, announce: Announce, case: Case
) -> Checked:
    session = open_session(setup, announce)
    session.compiler.compile.cache_clear()  # the caller may have edited a file since
    found = examine(case, seed, session, check_options)
    return Checked.around(found.result, outputs_of(found))
