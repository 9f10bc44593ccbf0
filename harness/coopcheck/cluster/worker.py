"""A Dask worker's side. Each of its threads checks cases in a process that may crash."""

import queue
import threading
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import get_worker
from msgspec.structs import replace

from coopcheck.base.errors import CoopcheckError, NothingTestedError
from coopcheck.base.version import VERSION
from coopcheck.base.workers.process import Launch, Worker
from coopcheck.capture.dispatch_check import check_dispatch
from coopcheck.cluster.mirror import Mirror
from coopcheck.cluster.shares import check_share
from coopcheck.engines.vulkan.survey import Target, find_targets
from coopcheck.model.capabilities import INTERPRETER, DeviceInfo
from coopcheck.model.case import Case
from coopcheck.model.options import CheckOptions
from coopcheck.model.result import Result
from coopcheck.runner.runner import Runner
from coopcheck.spirv.sources import MIRROR_VARIABLE


@dataclass(frozen=True)
class Order:
    """What all the cases of one run have in common."""

    run: str
    release: str
    compiler_version: str
    device: DeviceInfo
    seed: int
    check_options: CheckOptions


@dataclass(frozen=True)
class Parcel:
    order: Order
    case: Case
    paths: list[str]  # among its keys
    files: list[str]  # the names of the contents that come with it
    is_compiled: bool
    share: tuple[int, int] = (0, 1)  # as in CheckOptions


class _ThreadState:
    def __init__(self, order: Order) -> None:
        if (own := VERSION) != order.release:
            raise NothingTestedError(f"a worker has coopcheck {own}, and this is {order.release}")
        [found] = find_targets(lambda message: None, offline=True, selector=INTERPRETER)
        self.order = order
        scratch = get_worker().local_directory  # which Dask clears after a worker that was killed
        self._folder = TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)
        self._mirror = Mirror(Path(self._folder.name))
        environment = found.launch.environment | {MIRROR_VARIABLE: str(self._mirror.root)}
        launch = Launch(environment, found.launch.libraries)
        self._target = Target(replace(found.setup, info=order.device), launch)
        self._worker = Worker(launch, queue.SimpleQueue())

    def check(self, parcel: Parcel, contents: tuple[bytes, ...]) -> Result:
        order, own = self.order, self._target.setup.compiler_version
        if parcel.is_compiled and own != order.compiler_version:
            raise NothingTestedError(f"a worker has {own}, and this is {order.compiler_version}")
        if self._worker.has_ended:
            self._worker = Worker(self._target.launch, queue.SimpleQueue())
        self._mirror.hold(dict(zip(parcel.files, contents, strict=True)))
        case = self._mirror.moved(parcel.case, parcel.paths)
        runner = Runner(
            self._target,
            order.seed,
            check_options=replace(order.check_options, share=parcel.share),
            spare=[self._worker],
            check=check_share if parcel.share[1] > 1 else check_dispatch,
        )
        try:
            [result] = runner.run([case])
        except CoopcheckError as error:
            raise type(error)(self._mirror.as_at_home(str(error), case)) from None
        return self._mirror.as_at_home(result, case)

    def close(self) -> None:
        self._worker.stop()
        self._folder.cleanup()


_states: dict[int, _ThreadState] = {}  # by thread


def check(parcel: Parcel, *contents: bytes) -> Result:
    thread = threading.get_ident()
    if thread in _states and _states[thread].order.run != parcel.order.run:
        _states.pop(thread).close()
    if thread not in _states:
        _states[thread] = _ThreadState(parcel.order)
    return _states[thread].check(parcel, contents)


def close(run: str) -> None:
    """Ends that run's processes on this worker, and deletes its copies of the user's files."""
    for thread, station in list(_states.items()):
        if station.order.run == run:
            _states.pop(thread).close()
