"""An author's whole shader with its buffers. kinds/mounting makes the plan of it."""

import os
import re
from math import prod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace
from numpy.random import RandomState

from harness.base.components import COMPONENTS
from harness.base.expression import Number, evaluated
from harness.model.buffers import Placement
from harness.model.jobs import Executor, Plan
from harness.model.kind import U32, Kind, ParameterError, limit_elements
from harness.numerics.formats import FORMATS

MAX_BINDING = 23
MAX_SET = 7
FILE_SUFFIXES = (".npy", ".bin")

Count = int | str  # a string is an expression over the sizes
# A table, or a list of "NAME = VALUE" as the other kinds take it.
Settings = tuple[str, ...] | dict[str, bool | int | float | str]
Tolerance = Annotated[float, Meta(ge=0, le=1e6)]


class Buffer(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    binding: Annotated[int, Meta(ge=0, le=MAX_BINDING)] | None = None
    set: Annotated[int, Meta(ge=0, le=MAX_SET)] = 0
    type: str  # a component or a quantized format
    shape: Annotated[tuple[Count, ...], Meta(min_length=1, max_length=8)]
    pitch: Count | None = None  # this and the offset count elements, or a format's blocks
    offset: Count = 0
    data: str | tuple[int | float | str, ...] | None = None
    output: bool = False
    reference: str | None = None
    tolerance: Tolerance | None = None

    @property
    def is_output(self) -> bool:
        return self.output or self.reference is not None


def is_file(text: object) -> bool:
    return isinstance(text, str) and text.lower().endswith(FILE_SUFFIXES)


class WholeShader(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "shader"
    family: ClassVar[str] = "ops"
    folder_keys: ClassVar[tuple[str, ...]] = ("include",)
    text_keys: ClassVar[tuple[str, ...]] = ("entry",)
    not_data: ClassVar[tuple[str, ...]] = (
        *("shader", "include", "defines", "optimised", "constants", "push", "buffers"),
        *("groups", "subgroup_size", "tolerance", "entry", "robust"),
    )

    include: tuple[str, ...] = ()
    defines: Settings = ()
    optimised: bool = False
    m: U32 | None = None
    n: U32 | None = None
    k: U32 | None = None
    sizes: dict[str, int | float | str] | None = None
    constants: Settings = ()
    push: tuple[Any, ...] | dict[str, Any] | None = None
    groups: Annotated[tuple[Count, ...], Meta(min_length=1, max_length=3)] = (1,)
    subgroup_size: Annotated[int, Meta(ge=1, le=128)] | None = None
    tolerance: Tolerance | None = None
    buffers: dict[str, Buffer]
    entry: str | None = None  # by default the only one, or else main
    robust: bool = False

    def __post_init__(self) -> None:
        if not self.shader:
            raise ParameterError("shader", "missing; a shader case needs it")
        if self.parameters != "runtime":
            raise ParameterError("parameters", "a whole shader has `constants` and `push` instead")
        if self.subgroup_size and self.subgroup_size.bit_count() != 1:
            raise ParameterError("subgroup_size", f"{self.subgroup_size} is not a power of two")
        if not any(buffer.is_output for buffer in self.buffers.values()):
            raise ParameterError("buffers", "give one of them `output = true` or a `reference`")
        if len(self.buffers) > MAX_BINDING + 1:
            raise ParameterError("buffers", f"the limit is {MAX_BINDING + 1} buffers")
        slots = [(b.set, b.binding) for b in self.buffers.values() if b.binding is not None]
        if twice := [slot for slot in slots if slots.count(slot) > 1]:
            raise ParameterError("buffers", f"two of them have binding {twice[0][1]}")
        self.group_counts()
        self.specialization()
        self.macros()
        for name in self.buffers:
            self.placement(name)

    def stated(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(super().stated()))

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        from harness.kinds.mounting.rig import mount_on  # most runs do without all that it loads

        return mount_on(self, rng, device).plan(self.subgroup_size or 0)

    def located(self, folder: Path) -> Self:
        def resolved(name: str, text: Any) -> Any:
            if is_file(text) and not os.path.isfile(folder / text):  # noqa: PTH113 (long names)
                raise ParameterError("buffers", f"{name}: no such file: {folder / text}")
            return str((folder / text).resolve()) if is_file(text) else text

        buffers = {
            name: replace(b, data=resolved(name, b.data), reference=resolved(name, b.reference))
            for name, b in self.buffers.items()
        }
        return replace(self, buffers=buffers)

    def names(self) -> dict[str, Number]:
        """What expressions may use. Each of `sizes` may use the earlier ones."""
        given = {"m": self.m, "n": self.n, "k": self.k}
        names: dict[str, Number] = {name: n for name, n in given.items() if n is not None}
        for name, text in (self.sizes or {}).items():
            names[name.lower()] = evaluated("sizes", name, text, names)
        return names

    def specialization(self) -> list[tuple[str, Number]]:
        given, names = _table(self.constants).items(), {"false": 0, "true": 1, **self.names()}
        return [(key, evaluated("constants", key, text, names)) for key, text in given]

    def macros(self) -> dict[str, object]:
        """An expression in braces is replaced by its value."""

        def filled(found: re.Match[str]) -> str:
            return str(evaluated("defines", "", found[1], self.names()))

        macros: dict[str, object] = {}
        for name, value in _table(self.defines).items():
            if not re.fullmatch(r"[A-Za-z_]\w*(\(.*\))?", name):
                raise ParameterError("defines", f"{name!r} is not the name of a macro")
            macros[name] = (
                re.sub(r"\{([^{}]*)\}", filled, value) if isinstance(value, str) else value
            )
        return macros

    def group_counts(self) -> tuple[int, int, int]:
        x, y, z = (self._count("groups", "", text) for text in (*self.groups, 1, 1)[:3])
        if x * y * z > 2**22:
            raise ParameterError("groups", f"{x * y * z:,} workgroups; the limit is {2**22:,}")
        return x, y, z

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._count("buffers", name, text) for text in self.buffers[name].shape)

    def placement(self, name: str) -> Placement:
        """As a matrix whose rows are the last axis, in elements or in blocks."""
        buffer, (*outer, columns) = self.buffers[name], self.shape(name)
        limit_elements("buffers", name, prod(outer) * columns)
        if (type := buffer.type.lower()) not in COMPONENTS:
            if type not in FORMATS:
                known = ", ".join([*COMPONENTS, *(format.name for format in FORMATS.values())])
                raise ParameterError(
                    "buffers", f"{name}: no type {buffer.type!r}; choose from {known}"
                )
            if buffer.is_output:
                raise ParameterError("buffers", f"{name}: give an output of blocks as u8")
            if columns % (values := FORMATS[type].values):
                cause = f"{name}: {columns} is not a whole number of blocks of {values}"
                raise ParameterError("buffers", cause)
            columns //= values
        pitch = self._count("buffers", name, buffer.pitch or columns, least=columns)
        offset = self._count("buffers", name, buffer.offset, least=0)
        limit_elements("buffers", name, size := offset + prod(outer) * pitch)
        return Placement((prod(outer), columns), (pitch, 1), offset, size)

    def _count(self, key: str, name: str, text: Count, least: int = 1) -> int:
        value = evaluated(key, name, text, self.names())
        if not isinstance(value, int) or value < least:
            cause = f"{name}: {text!r} must be a whole number of at least {least}"
            raise ParameterError(key, cause.removeprefix(": "))
        return value


def _table(settings: Settings) -> dict[str, bool | int | float | str]:
    if isinstance(settings, dict):
        return settings
    parts = (text.partition("=") for text in settings)
    return {name.strip(): value.strip() if equals else 1 for name, equals, value in parts}
