"""Empties the layer's spool into a capture while the program runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from coopcheck.capture import events, records
from coopcheck.capture.addresses import NotFollowedError
from coopcheck.capture.conversion import as_name, as_text, states, store_memory
from coopcheck.capture.non_finite import first_non_finite
from coopcheck.capture.records import Compiling, Ending, Header, IndexEntry
from coopcheck.capture.store import FullError, GrowingStore
from coopcheck.model.capabilities import DeviceInfo

MAX_DISPATCHES = 50_000  # as many as a run takes


@dataclass
class _Process:
    read_bytes: int = 0
    devices: dict[int, records.Device] = field(default_factory=dict)
    pipelines: dict[int, events.PipelineBegun] = field(default_factory=dict)
    compiling: set[int] = field(default_factory=set)
    progress: events.Progress = field(default_factory=events.Progress)


class Recorder:
    def __init__(
        self,
        folder: Path,
        spool: Path,
        header: Header,
        limit: int,
        known: Sequence[DeviceInfo],
        notify: Callable[[str], None],
    ) -> None:
        """`known` are fuller descriptions of this machine's devices than the layer gives."""
        self.devices: list[DeviceInfo] = []  # on which something was recorded
        self._folder, self._spool, self._known, self._notify = folder, spool, known, notify
        self._store = GrowingStore(folder, limit)
        self._processes: list[_Process] = []
        self._recorded: set[tuple[int, int]] = set()
        self._cut_short = ""
        self._append(header)

    @property
    def was_loaded(self) -> bool:
        return bool(self._processes)

    def drain(self) -> None:
        while (self._spool / f"{len(self._processes)}.log").exists():
            self._processes.append(_Process())
        for number, process in enumerate(self._processes):
            with (self._spool / f"{number}.log").open("rb") as log:
                log.seek(process.read_bytes)
                lines = log.read().split(b"\n")[:-1]  # the last is still being written
            for line in lines:
                process.read_bytes += len(line) + 1
                self._follow(number, process, events.decode(line))

    def finish(self, status: int, was_stopped: bool) -> Ending:
        self.drain()
        numbered = list(enumerate(self._processes))
        ending = Ending(
            status=status,
            was_stopped=was_stopped,
            submitted=sum(each.progress.submitted for each in self._processes),
            recorded=len(self._recorded),
            compiling=tuple(
                self._compiling(each.pipelines[number])
                for each in self._processes
                for number in sorted(each.compiling)
            ),
            stored_bytes=self._store.size,
            cut_short=self._cut_short,
            is_device_lost=any(each.progress.lost for each in self._processes),
            in_flight=tuple(
                replace(flight, process=number, names=tuple(map(as_name, flight.names)))
                for number, each in numbered
                for flight in each.progress.flights
            ),
        )
        self._append(ending)
        return ending

    def _follow(self, number: int, process: _Process, event: events.Event) -> None:
        match event:
            case events.DeviceOpened(info=info):
                alike = (
                    k
                    for k in self._known
                    if (k.name, k.driver_info) == (info.name, info.driver_info)
                )
                brief = replace(info, subgroup_size=info.subgroup_size or 1)
                process.devices[event.number] = records.Device(next(alike, brief), event.features)
            case events.PipelineBegun():
                process.pipelines[event.number] = event
                process.compiling.add(event.number)
                self._claim(event.file)
            case events.PipelineDone():
                process.compiling.remove(event.number)
            case events.Progress():
                process.progress = event
            case events.DiskFull():
                self._stop("the disk is full")
            case _ if not self._cut_short:
                self._add(number, process, event)
        if isinstance(event, events.Dispatched):
            (self._spool / event.file).unlink()

    def _add(
        self, number: int, process: _Process, event: events.Dispatched | events.Skipped
    ) -> None:
        name, label = as_name(event.name), as_text(event.label)
        entry = IndexEntry(process=number, number=event.number, pipeline=name, label=label)
        try:
            if isinstance(event, events.Skipped):
                raise NotFollowedError(event.obstacle)
            entry = self._with_record(entry, process, event)
        except NotFollowedError as error:
            entry = replace(entry, obstacle=as_text(str(error)))
        except FullError:
            return self._stop("the capture reached its size limit; --max-size raises it")
        except OSError as error:
            return self._stop(f"writing it failed: {error.strerror}")
        self._append(entry)
        self._recorded.add((number, event.number))
        if len(self._recorded) == MAX_DISPATCHES:
            self._stop(f"the capture holds {MAX_DISPATCHES:,} dispatches, which is the limit")
        return None

    def _with_record(
        self, entry: IndexEntry, process: _Process, event: events.Dispatched
    ) -> IndexEntry:
        pipeline = process.pipelines[event.pipeline]
        device = process.devices[pipeline.device]
        before, after = states(event, (self._spool / event.file).read_bytes())
        memory = store_memory(event, before, after, self._store)
        record = records.Record(
            device=self._store.add_record(device),
            spirv=self._store_shader(pipeline),
            pipeline=records.Pipeline(
                entry=pipeline.entry,
                constants=pipeline.constants,
                subgroup_size=pipeline.subgroup_size,
                full_subgroups=pipeline.full_subgroups,
                robustness=pipeline.robustness,
            ),
            groups=event.groups,
            base_group=event.base_group,
            push=event.push,
            unset_push=event.unset_push,
            buffers=memory.buffers,
            bindings=memory.bindings,
            pointers=memory.pointers,
            is_finished=event.finished,
        )
        if device.info not in self.devices:
            self.devices.append(device.info)
        non_finite = first_non_finite(event.bindings, before, after)
        size = sum(each.size for each in memory.buffers)
        return replace(
            entry, record=self._store.add_record(record), size=size, non_finite=non_finite
        )

    def _claim(self, file: str) -> None:
        """The layer waits for its files to go. A shader is stored only once it is dispatched."""
        if file:
            (self._spool / file).rename(self._spool / f"{file}.spv")

    def _store_shader(self, pipeline: events.PipelineBegun) -> str:
        return self._store.add((self._spool / f"{pipeline.file}.spv").read_bytes())

    def _compiling(self, pipeline: events.PipelineBegun) -> Compiling:
        try:
            return Compiling(as_name(pipeline.name), self._store_shader(pipeline))
        except (FullError, OSError):
            return Compiling(as_name(pipeline.name), None)

    def _stop(self, reason: str) -> None:
        if not self._cut_short:
            self._cut_short = reason
            (self._spool / "stop").touch()
            self._notify(f"coopcheck: recording has stopped, and the program goes on: {reason}.")

    def _append(self, line: Header | IndexEntry | Ending) -> None:
        with (self._folder / records.INDEX).open("ab") as index:
            index.write(msgspec.json.encode(line) + b"\n")
