"""The lines of the layer's log, as native/layer/ writes them."""

from typing import Any

import msgspec
from msgspec import Struct

from coopcheck.capture.records import InFlight, RecordedConstant
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import NULL, Descriptor, Image


class _Event(Struct, kw_only=True, tag_field="event"):
    pass


class DeviceOpened(_Event, kw_only=True, tag="device"):
    number: int
    info: DeviceInfo
    features: tuple[str, ...]


class PipelineBegun(_Event, kw_only=True, tag="pipeline"):
    number: int
    device: int
    name: str
    file: str
    entry: str
    constants: tuple[RecordedConstant, ...]
    subgroup_size: Any
    full_subgroups: bool
    robustness: Any


class PipelineDone(_Event, kw_only=True, tag="compiled"):
    number: int


class BoundDescriptor(Struct, kw_only=True):
    set: int
    binding: int
    element: int
    kind: Descriptor
    is_read: bool
    is_written: bool
    scalars: tuple[str, ...]  # the types that the shader declares in it
    buffer: int = NULL
    offset: int = 0
    size: int = 0
    image: Image | None = None


class Addressed(Struct, kw_only=True):
    """One of the program's buffers, and where its copy lies."""

    address: int
    size: int
    buffer: int = NULL
    offset: int = 0


class Span(Struct, kw_only=True):
    name: str
    start: int = 0  # in its allocation
    size: int
    written: bool


class Skipped(_Event, kw_only=True, tag="skipped"):
    number: int
    name: str
    label: str
    obstacle: str


class Dispatched(_Event, kw_only=True, tag="dispatch"):
    number: int
    name: str
    label: str
    pipeline: int
    groups: tuple[int, int, int]
    base_group: tuple[int, int, int]
    push: str
    unset_push: tuple[int, ...]
    bindings: tuple[BoundDescriptor, ...]
    addresses: tuple[Addressed, ...]
    uncopied: tuple[Addressed, ...]
    buffers: tuple[Span, ...]
    finished: bool
    file: str  # each span as it was before, followed by its state afterwards if it has one


class Progress(_Event, kw_only=True, tag="progress"):
    submitted: int = 0
    flights: tuple[InFlight, ...] = ()
    lost: bool = False


class DiskFull(_Event, tag="full"):
    pass


Event = DeviceOpened | PipelineBegun | PipelineDone | Skipped | Dispatched | Progress | DiskFull

_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def decode(line: bytes) -> Event:
    return _DECODER.decode(line.decode(errors="replace"))  # a program's names may be any bytes
