"""Sends cases to a Dask scheduler, with each file that they read once, under its hash."""

import hashlib
import re
import time
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from distributed import Client, wait

from coopcheck.base.errors import BadInputError, CoopcheckError, NothingTestedError
from coopcheck.base.version import VERSION
from coopcheck.base.workers.feed import Feed
from coopcheck.capture.kind import Captured
from coopcheck.capture.store import open_plain
from coopcheck.cluster import worker
from coopcheck.cluster.shares import joined, share_count
from coopcheck.model.case import Case
from coopcheck.model.result import Result
from coopcheck.resume.inputs import Inputs, paths_in
from coopcheck.runner.runner import Runner

CONNECT_SECONDS = 10
RESTART_SECONDS = 15  # Dask starts a worker again that has died, if it can.
POLL_SECONDS = 0.5
MAX_FILE_BYTES = 2**31
QUEUED_PER_THREAD = 2  # more would only fill the scheduler's memory

_ADDRESS = re.compile(r"((tcp|tls)://)?[^/\s]+:[0-9]{1,5}")


@dataclass(frozen=True, kw_only=True)
class ClusterRunner(Runner):
    client: Any

    def run(self, cases: Sequence[Case] | Feed[Case], alone: bool = False) -> Generator[Result]:
        """No case can take this machine down from there, so none is `starting` or `alone`."""
        assert not isinstance(cases, Feed), "a cluster takes only finished captures"
        if not cases:
            return
        setup = self.target.setup
        how = setup.compiler_version, setup.info, self.seed, self.check_options
        order = worker.Order(uuid.uuid4().hex, VERSION, *how)
        post = _Post(self.client, order, cases)
        try:
            with _as_our_errors():
                yield from self._follow(post, cases)
        finally:
            post.close()

    def _follow(self, post: "_Post", cases: Sequence[Case]) -> Generator[Result]:
        waiting, by_id = deque(cases), {case.id: case for case in cases}
        sent: set[Any] = set()
        shares: dict[str, list[Any]] = {}  # the tasks of each case that is under way
        roster = _Roster(self.client)
        while waiting or sent:
            threads = roster.threads()
            while waiting and threads and len(sent) < QUEUED_PER_THREAD * threads:
                case = waiting.popleft()
                can_split = self.check_options.all_workgroups
                count = share_count(case, threads, len(cases)) if can_split else 1
                shares[case.id] = [post.send(case, (n, count)) for n in range(count)]
                sent.update(shares[case.id])
            done = _finished(sent)
            sent -= done
            for case_id in {future.result().id for future in done}:
                if not sent.isdisjoint(shares[case_id]):
                    continue
                results = [future.result() for future in shares.pop(case_id)]
                if result := results[0] if len(results) == 1 else joined(results):
                    post.forget(case_id)
                    yield result
                else:
                    shares[case_id] = [post.send(by_id[case_id], (0, 1))]
                    sent.update(shares[case_id])


class _Roster:
    """Counts the cluster's threads, and gives up once its last worker has stayed away."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._seen_at: float | None = None  # None while the first worker is still awaited

    def threads(self) -> int:
        if threads := sum(self._client.nthreads().values()):
            self._seen_at = time.monotonic()
        elif self._seen_at and time.monotonic() > self._seen_at + RESTART_SECONDS:
            raise NothingTestedError(
                "--cluster: the last worker has died. With --json, --resume goes on from here."
            )
        return int(threads)


def _finished(futures: set[Any]) -> set[Any]:
    """Waits a moment for any of them to end."""
    if not futures:
        time.sleep(POLL_SECONDS)
        return set()
    with suppress(TimeoutError):
        wait(list(futures), POLL_SECONDS, "FIRST_COMPLETED")  # type: ignore[no-untyped-call]
    return {future for future in futures if future.done()}


@contextmanager
def on_cluster(runner: Runner, address: str, notify: Callable[[str], None]) -> Iterator[Runner]:
    if not _ADDRESS.fullmatch(address):  # given none, Dask would start a cluster of its own
        raise BadInputError(f"--cluster {address}: expected tcp://HOST:PORT")
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        raise BadInputError(f"--cluster {address}: expected tcp://HOST:PORT; {error}") from error
    except (OSError, RuntimeError) as error:
        raise NothingTestedError(f"--cluster {address}: no scheduler answers: {error}") from error
    with client:
        if not client.nthreads():
            notify(f"The cluster at {address} has no workers yet; waiting for one.")
        yield ClusterRunner(**vars(runner), client=client)


class _Post:
    """Keeps a file on the cluster from the first case that reads it until the last has ended."""

    def __init__(self, client: Any, order: worker.Order, cases: Sequence[Case]) -> None:
        self._client, self._order = client, order
        inputs = Inputs()
        self._files = {case.id: _files_of(case, inputs) for case in cases}
        self._readers = Counter(file for files in self._files.values() for file in files)
        self._contents: dict[Path, Any] = {}
        self._by_hash: dict[str, Any] = {}
        self._checks: dict[str, list[Any]] = {}

    def send(self, case: Case, share: tuple[int, int]) -> Any:
        files, is_captured = self._files[case.id], isinstance(case.parameters, Captured)
        for file in (file for file in files if file not in self._contents):
            self._contents[file] = self._upload(_read(file, is_captured))
        names = list(map(str, files))
        parcel = worker.Parcel(self._order, case, paths_in(case), names, not is_captured, share)
        contents = (self._contents[file] for file in files)
        future = self._client.submit(worker.check, parcel, *contents, pure=False)
        self._checks.setdefault(case.id, []).append(future)
        return future

    def forget(self, case_id: str) -> None:
        del self._checks[case_id]
        for file in self._files[case_id]:
            self._readers[file] -= 1
            if not self._readers[file]:
                del self._contents[file]
        self._by_hash = {future.key: future for future in self._contents.values()}

    def close(self) -> None:
        if self._client.status == "running":
            self._client.cancel([*chain(*self._checks.values()), *self._contents.values()])
            self._client.run(worker.close, self._order.run, on_error="ignore")

    def _upload(self, contents: bytes) -> Any:
        """As a task, which the scheduler keeps. What is scattered dies with its worker."""
        key = f"contents-{hashlib.sha256(contents).hexdigest()}"
        if key not in self._by_hash:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._by_hash[key] = self._client.submit(bytes, contents, key=key)
        return self._by_hash[key]


def _files_of(case: Case, inputs: Inputs) -> list[Path]:
    if isinstance(case.parameters, Captured):
        return list(dict.fromkeys(case.parameters.files()))
    return [file for file in inputs.files(case) if file.is_file()]


def _read(file: Path, is_captured: bool) -> bytes:
    try:
        if file.lstat().st_size > MAX_FILE_BYTES:
            raise BadInputError(
                f"{file}: --cluster sends files of at most {MAX_FILE_BYTES:,} bytes"
            )
        with open_plain(file) if is_captured else file.open("rb") as stream:
            return stream.read()
    except OSError as error:
        raise BadInputError(f"{file}: {error.strerror}") from error


@contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except CoopcheckError:
        raise
    except Exception as error:  # whatever a remote process raised
        raise NothingTestedError(
            f"--cluster: {type(error).__name__}: {error}\nThe scheduler and each worker need "
            "this release of coopcheck. With --json, --resume goes on from here."
        ) from error
