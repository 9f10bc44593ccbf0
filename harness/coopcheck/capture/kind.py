"""One dispatch of an application, as `coopcheck capture` recorded it."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from numpy.random import RandomState

from coopcheck.base.errors import BadInputError, NothingTestedError, SourceError
from coopcheck.capture.assemble import assemble, read_record
from coopcheck.capture.index import read_index
from coopcheck.capture.records import INDEX, Count, IndexEntry
from coopcheck.capture.store import Store
from coopcheck.capture.unset_push import require_pushed
from coopcheck.cases.jobs.whole_plan import plan_around
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.shader import module_of
from coopcheck.model.case import Case
from coopcheck.model.jobs import Executor, Plan
from coopcheck.model.kind import Kind

HEAVY_BYTES = 256 << 20


class Captured(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "capture"
    folder_keys: ClassVar[tuple[str, ...]] = ("folder",)
    text_keys: ClassVar[tuple[str, ...]] = ("pipeline", "label")
    not_data: ClassVar[tuple[str, ...]] = ("folder", "pipeline", "label")

    folder: str
    dispatch: Count
    process: Count = 0
    pipeline: str = ""  # these two are for reports
    label: str = ""

    @property
    def entry(self) -> IndexEntry:
        if found := read_index(Path(self.folder)).entries.get((self.process, self.dispatch)):
            return found
        raise BadInputError(f"{self.folder}: dispatch {self.dispatch} is not in this capture")

    @property
    def is_heavy(self) -> bool:
        return self.entry.size > HEAVY_BYTES

    @property
    def shader_names(self) -> tuple[str, ...]:
        return self.pipeline, self.label

    def files(self) -> list[Path]:
        """Those that checking it opens."""
        store, record = Store(Path(self.folder)), self.entry.record
        digests = [record, *read_record(store, record).contents] if record else []
        return [Path(self.folder, INDEX), *map(store.path, digests)]

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        entry = self.entry
        if not entry.record:
            raise RefusalError(f"Not recorded: {entry.obstacle}.")
        store = Store(Path(self.folder))
        dispatch, recording = assemble(store, entry.record, entry.pipeline)
        try:
            module_of(dispatch)
        except SourceError as error:  # the application's other shaders are still worth checking
            raise RefusalError(str(error)) from error
        unset = read_record(store, entry.record).unset_push
        require_pushed(dispatch, unset, dispatch.subgroup_size or recording.device.subgroup_size)
        return plan_around(dispatch, recording)


def captured_cases(folder: Path) -> Iterator[Case]:
    """In the order of dispatch."""
    place = str(folder.resolve())
    if not (entries := read_index(folder).entries):
        raise NothingTestedError(f"{folder}: this capture holds no dispatch")
    for entry in entries.values():
        parameters = Captured(
            folder=place,
            dispatch=entry.number,
            process=entry.process,
            pipeline=entry.pipeline,
            label=entry.label,
        )
        yield Case(entry.id, parameters, source=str(folder / INDEX))
