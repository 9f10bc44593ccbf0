"""Sends cases to a Dask scheduler, with each file that they read once, under its hash."""

import hashlib
import re
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from distributed import Client, as_completed

from coopcheck.base.errors import BadInputError, CoopcheckError, NothingTestedError
from coopcheck.base.workers.feed import Feed
from coopcheck.capture.kind import Captured
from coopcheck.capture.store import open_plain
from coopcheck.cluster import worker
from coopcheck.model.case import Case
from coopcheck.model.result import Result
from coopcheck.resume.inputs import Inputs, paths_in
from coopcheck.runner.runner import Runner

CONNECT_SECONDS = 10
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
        order = worker.Order(uuid.uuid4().hex, version("coopcheck"), *how)
        post = _Post(self.client, order, cases)
        waiting = iter(cases)
        sent: Any = as_completed(loop=self.client.loop)  # type: ignore[no-untyped-call]
        try:
            with _as_our_errors():
                while True:
                    room = QUEUED_PER_THREAD * max(1, sum(self.client.nthreads().values()))
                    sent.update(map(post.send, islice(waiting, max(0, room - sent.count()))))
                    if sent.is_empty():
                        return
                    result: Result = next(sent).result()
                    post.forget(result.id)
                    yield result
        finally:
            post.close()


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
        self._checks: dict[str, Any] = {}

    def send(self, case: Case) -> Any:
        files, is_captured = self._files[case.id], isinstance(case.parameters, Captured)
        for file in (file for file in files if file not in self._contents):
            self._contents[file] = self._upload(_read(file, is_captured))
        names = list(map(str, files))
        parcel = worker.Parcel(self._order, case, paths_in(case), names, not is_captured)
        contents = (self._contents[file] for file in files)
        self._checks[case.id] = self._client.submit(worker.check, parcel, *contents, pure=False)
        return self._checks[case.id]

    def forget(self, case_id: str) -> None:
        del self._checks[case_id]
        for file in self._files[case_id]:
            self._readers[file] -= 1
            if not self._readers[file]:
                del self._contents[file]
        self._by_hash = {future.key: future for future in self._contents.values()}

    def close(self) -> None:
        if self._client.status == "running":
            self._client.cancel([*self._checks.values(), *self._contents.values()])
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
