"""C = A * B, where A is a list of (row, column, value) entries."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.errors import BadInputError, ParameterError
from coopcheck.cases.dense.arrange import Order
from coopcheck.cases.jobs.interface import Interface
from coopcheck.cases.jobs.room import require_room
from coopcheck.cases.jobs.under_test import under_test
from coopcheck.model.buffers import GUARD_UNIT, Input, Output, Placement, padded_pitch
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.jobs import Executor, Job, Plan, groups_over
from coopcheck.model.kind import (
    Data,
    Depth,
    Expressions,
    Kind,
    Objection,
    Side,
    Texts,
    limit_elements,
)
from coopcheck.model.verdict import PathName
from coopcheck.numerics.array_files import as_elements, open_array
from coopcheck.numerics.coo import Coo, Sorting, draw_places, index_input, used_rows
from coopcheck.numerics.mistakes.sparse import WrongSparseOutput
from coopcheck.numerics.product import draw_left

MAX_ENTRIES = 2**15  # with the rows, within lavapipe 22's limit on iterations
MAX_SHOWN = 64
TILE = (8, 8)
BUFFERS = ("rows", "columns", "values", "b", "c")
FILES = ("entries_file", "values_file", "b_file")
F32 = COMPONENTS["f32"]
Bits = Literal[16, 32, 64, 128]
Index = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Indices = Annotated[tuple[Index, ...], Meta(max_length=MAX_ENTRIES)]
Numbers = tuple[Annotated[float, Meta(ge=-60000, le=60000)], ...]


class Spmm(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "spmm"
    file_keys: ClassVar[tuple[str, ...]] = ("shader", *FILES)
    folder_keys: ClassVar[tuple[str, ...]] = ("include",)
    not_data: ClassVar[tuple[str, ...]] = (
        *(*Kind.not_data, *FILES, *Interface.KEYS),
        *("rows", "columns", "values", "b"),
    )
    same_data: ClassVar[tuple[str, ...]] = ("sorting", "index_bits", "read_bits", "order", "show")

    m: Depth
    n: Side
    k: Side
    entries: Annotated[int, Meta(ge=0, le=MAX_ENTRIES)] | None = None  # how many to draw
    duplicates: bool = False
    empty_rows: bool = False
    sorting: Sorting | None = None
    index_bits: Bits = 32
    read_bits: Bits | None = None  # what the kernel under test takes them for
    type: Literal["f16", "f32"] = "f32"
    order: Order = "row-major"
    data: Data = "exact"
    rows: Indices | None = None
    columns: Indices | None = None
    values: Numbers | None = None
    b: Numbers | None = None  # row by row
    entries_file: str | None = None
    values_file: str | None = None
    b_file: str | None = None
    show: bool = False

    bindings: Texts | None = None
    push: Expressions | None = None
    addresses: Texts | None = None
    groups: Expressions | None = None
    constants: Texts | None = None
    defines: Texts | None = None
    include: Texts | None = None

    def __post_init__(self) -> None:
        count = self._count()
        for key, what, size in (
            ("k", "B", self.k),
            ("m", "C", self.m),
            ("n", "the list of terms", count),
        ):
            limit_elements(key, what, size * self.n)
        lengths = {"columns": count, "values": count, "b": self.k * self.n}
        for key, length in lengths.items():
            if (given := getattr(self, key)) and len(given) != length:
                raise ParameterError(key, f"has {len(given):,} numbers, not {length:,}")
        for key, shape in (("values_file", (count,)), ("b_file", (self.k, self.n))):
            if (file := getattr(self, key)) and (found := open_array(file).shape) != shape:
                raise ParameterError(key, f"{file} has the shape {found}, not {shape}")
        room = len(used_rows(self.m, self.empty_rows)) * self.k
        if self.entries and ((self.entries > room > 0 and not self.duplicates) or not room):
            raise ParameterError("entries", f"the matrix has only {room:,} places for them")
        if self.show and self.m * self.n > MAX_SHOWN:
            raise ParameterError("show", f"C may have at most {MAX_SHOWN} elements")
        if self.parameters == "constant":
            raise ParameterError("parameters", "the sparse kernels take only run-time parameters")
        if self.read_bits and self.groups:
            raise ParameterError("read_bits", "applies only to the built-in kernel, not to yours")
        self._tested(count)

    def objection(self) -> Objection | None:
        if (places := self._stated_places()) is None:
            return None
        if not (outside := np.argwhere((places < 0) | (places >= [self.m, self.k]))).size:
            return None
        entry, axis = outside[0]
        reason = (
            f"Entry {entry} has the {'column' if axis else 'row'} index "
            f"{places[entry, axis]}, which "
            f"is out of range for a {self.m}x{self.k} matrix. Indices count from 0."
        )
        return Objection(reason)

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        b, c = self._placement("b"), self._placement("c")
        require_room(device.info, b.size * COMPONENTS[self.type].dtype.itemsize, c.size * 4)
        return self.plan(rng, device.info)

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        places = self._stated_places()
        if places is None:
            places = draw_places(
                rng, (self.m, self.k), self._count(), self.duplicates, self.empty_rows
            )
        values = self._numbers(rng, self.values, self.values_file, (1, len(places)))[0]
        dense = self._numbers(rng, self.b, self.b_file, (self.k, self.n))
        coo = Coo(places[:, 0].astype(np.int64), places[:, 1].astype(np.int64), values)
        if sorting := self.sorting or ("sorted" if self.entries else None):
            coo = coo.in_order(sorting, rng)

        b, c = self._placement("b"), self._placement("c")
        inputs = [
            index_input(coo.rows, self.index_bits),
            index_input(coo.columns, self.index_bits),
            Input(coo.values, Placement((len(values),), (1,), 0, len(values) + GUARD_UNIT)),
            Input(dense, b),
        ]
        output = Output(F32, c, *coo.times(dense, self.m))
        return Plan(
            inputs,
            output,
            [self._job("gather", self.index_bits, len(values)), self._tested(len(values))],
            lambda row, column: {"index": row * c.strides[0] + column * c.strides[1]},
            watch=list(np.ndindex(self.m, self.n)) if self.show else [],
            explain=WrongSparseOutput(coo, self.index_bits, dense, output).explain,
        )

    def _count(self) -> int:
        ways = [
            key for key in ("entries", "rows", "entries_file") if getattr(self, key) is not None
        ]
        if len(ways) != 1 or (self.rows is None) != (self.columns is None):
            cause = "give one of: entries, to draw that many; rows and columns; entries_file"
            raise ParameterError(ways[0] if ways else "entries", cause)
        if not self.entries_file:
            return self.entries or len(self.rows or ())
        array = open_array(self.entries_file)
        if array.shape[1:] != (2,) or array.dtype.kind not in "iu" or len(array) > MAX_ENTRIES:
            wanted = f"at most {MAX_ENTRIES:,} pairs of integers"
            raise BadInputError(
                f"{self.entries_file}: holds {array.shape} {array.dtype}, not {wanted}"
            )
        return len(array)

    def _stated_places(self) -> Array | None:
        if self.entries_file:
            return np.array(open_array(self.entries_file))
        return None if self.rows is None else np.array([self.rows, self.columns], np.int64).T

    def _numbers(
        self, rng: RandomState, given: Numbers | None, file: str | None, shape: tuple[int, int]
    ) -> Array:
        element = COMPONENTS[self.type]
        if file:
            return as_elements(open_array(file), element, file).reshape(shape)
        if given or not shape[1]:
            return np.array(given or (), element.dtype).reshape(shape)
        # Drawn as if for the longest row there can be, so that every sum is exact.
        drawn = draw_left(
            rng,
            -(-shape[0] * shape[1] // MAX_ENTRIES),
            MAX_ENTRIES,
            element,
            F32,
            self.data == "exact",
        )
        return drawn.ravel()[: shape[0] * shape[1]].reshape(shape)

    def _placement(self, name: str) -> Placement:
        interface, shape = Interface.of(self, BUFFERS), (self.k if name == "b" else self.m, self.n)
        order = -1 if self.order == "column-major" else 1
        is_padded = not interface or interface.mentions(f"{name}_pitch")
        pitch = padded_pitch(shape[::order][1], "aligned" if is_padded else "none")
        place = Placement.guarded(shape, (pitch, 1)[::order], pitch)
        is_shifted = not interface or interface.mentions(f"{name}_offset")
        return Placement(shape, place.strides, place.offset if is_shifted else 0, place.size)

    def _tested(self, count: int) -> Job:
        if not (interface := Interface.of(self, BUFFERS)):
            return self._job("scatter", self.read_bits or self.index_bits, count, self.shader)
        names = {
            "m": self.m,
            "n": self.n,
            "k": self.k,
            "entries": count,
            "index_bits": self.index_bits,
        }
        for name in ("b", "c"):
            place = self._placement(name)
            names |= {f"{name}_offset": place.offset, f"{name}_pitch": max(place.strides)}
        types = {"element": COMPONENTS[self.type].glsl}
        return interface.job(names, types, path=PathName.SOFTWARE, variant="authored", tile=TILE)

    def _job(self, kernel: str, bits: int, count: int, authored: str | None = None) -> Job:
        b, c = self._placement("b"), self._placement("c")
        defines = {**COMPONENTS[self.type].defines(), "INDEX_BITS": bits}
        tile = TILE if kernel == "gather" else (self.m, TILE[1])
        return Job(
            path=PathName.SOFTWARE,
            variant="authored" if authored else kernel,
            shader=under_test(authored, f"spmm/{kernel}.comp", defines),
            push=(self.m, self.n, self.k, count, b.offset, *b.strides, c.offset, *c.strides),
            groups=groups_over(self.m, self.n, tile),
            tile=tile,
            has_wrong_parameter=bits != self.index_bits,
        )
