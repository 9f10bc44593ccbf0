"""An author's whole shader with its buffers. cases/bindings makes the plan of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace
from numpy.random import RandomState

from coopcheck.base.errors import ParameterError
from coopcheck.base.expression import ExpressionError, Number, evaluated
from coopcheck.cases.bindings.buffer import Buffer, Count, Tolerance
from coopcheck.model.buffers import Placement
from coopcheck.model.jobs import Executor, Plan
from coopcheck.model.kind import U32, Kind, limit_elements

MAX_BUFFERS = 256
UNKNOWN = "?"  # what `coopcheck init` leaves to the author

# A table, or a list of "NAME = VALUE" as the other kinds take it.
Settings = tuple[str, ...] | dict[str, bool | int | float | str]


class WholeShader(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "shader"
    family: ClassVar[str] = "ops"
    folder_keys: ClassVar[tuple[str, ...]] = ("include",)
    text_keys: ClassVar[tuple[str, ...]] = ("entry",)
    not_data: ClassVar[tuple[str, ...]] = (
        *("shader", "include", "defines", "optimised", "constants", "push", "buffers"),
        *("groups", "subgroup_size", "tolerance", "entry", "robust"),
        *("first_group", "full_subgroups", "features"),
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
    first_group: tuple[U32, U32, U32] = (0, 0, 0)  # as vkCmdDispatchBase takes it
    full_subgroups: bool | None = None  # by default, if a size is required
    features: tuple[str, ...] | None = None  # that the device has on; by default all

    def __post_init__(self) -> None:
        if not self.shader:
            raise ParameterError("shader", "missing; a shader case needs it")
        for key in ("groups", "constants", "push", "buffers"):
            if places := list(dict.fromkeys(_unknown(getattr(self, key), ""))):
                where = f" in {', '.join(places)}" * any(places)
                raise ParameterError(key, f'fill in the "{UNKNOWN}"{where}')
        if self.parameters != "runtime":
            raise ParameterError("parameters", "a whole shader has `constants` and `push` instead")
        if self.subgroup_size and self.subgroup_size.bit_count() != 1:
            raise ParameterError("subgroup_size", f"{self.subgroup_size} is not a power of two")
        if not any(buffer.is_output for buffer in self.buffers.values()):
            raise ParameterError("buffers", "give one of them `output = true` or a `reference`")
        if len(self.buffers) > MAX_BUFFERS:
            raise ParameterError("buffers", f"the limit is {MAX_BUFFERS} buffers")
        self.group_counts()
        self.specialization()
        self.macros()
        bound: dict[tuple[int, int | None, int], str] = {}
        for name, buffer in self.buffers.items():
            other = bound.setdefault((buffer.set, buffer.binding, buffer.element), name)
            if buffer.binding is not None and other != name:
                cause = f"two of them have binding {buffer.binding}: {other} and {name}"
                raise ParameterError("buffers", cause)
            if buffer.type and buffer.shape:
                self.placement(name)
            self._check_range(name)

    def stated(self) -> dict[str, Any]:
        stated = super().stated()
        return dict(msgspec.to_builtins(stated, enc_hook=lambda array: f"array of {array.dtype}"))

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        from coopcheck.cases.bindings.bound_shader import (
            bind_shader,  # most runs do without all that it loads
        )

        return bind_shader(self, rng, device).plan(self.subgroup_size or 0)

    def located(self, folder: Path) -> Self:
        buffers = {}
        for name, buffer in self.buffers.items():
            with blaming(name):
                buffers[name] = buffer.located(folder)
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
        if not self.buffers[name].shape:
            raise ParameterError("buffers", f"{name}: give its `shape`")
        return tuple(self._count("buffers", name, text) for text in self.buffers[name].shape)

    def placement(self, name: str) -> Placement:
        """As a matrix whose rows are the last axis, in elements or in blocks."""
        buffer, (*outer, columns) = self.buffers[name], self.shape(name)
        limit_elements("buffers", name, prod(outer) * columns)
        with blaming(name):
            values = buffer.unit()[0]
            if buffer.has_blocks and buffer.is_output:
                raise ExpressionError("give an output of blocks as u8")
            if columns % values:
                raise ExpressionError(f"{columns} is not a whole number of blocks of {values}")
        columns //= values
        pitch = self._count("buffers", name, buffer.pitch or columns, least=columns)
        offset = self._count("buffers", name, buffer.offset, least=0)
        limit_elements("buffers", name, size := offset + prod(outer) * pitch)
        return Placement((prod(outer), columns), (pitch, 1), offset, size)

    def start(self, name: str) -> int:
        """In bytes, within the buffer that it lies inside."""
        return self._count("buffers", name, self.buffers[name].at, least=0)

    def _check_range(self, name: str) -> None:
        inside, names = self.buffers[name].inside, list(self.buffers)
        if self.start(name) and not inside:
            raise ParameterError("buffers", f"{name}: `at` needs `inside`; or use `offset`")
        hosts = [each for each in names[: names.index(name)] if not self.buffers[each].inside]
        if inside and inside not in hosts:
            cause = f"`inside` must name an earlier buffer with memory of its own, not {inside}"
            raise ParameterError("buffers", f"{name}: {cause}")

    def _count(self, key: str, name: str, text: Count, least: int = 1) -> int:
        value = evaluated(key, name, text, self.names())
        if not isinstance(value, int) or value < least:
            cause = f"{name}: {text!r} must be a whole number of at least {least}"
            raise ParameterError(key, cause.removeprefix(": "))
        return value


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """For work on one buffer."""
    try:
        yield
    except ExpressionError as error:
        raise ParameterError("buffers", f"{name}: {error}") from error


def _unknown(value: object, place: str) -> Iterator[str]:
    value = asdict(value) if isinstance(value, Buffer) else value
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _unknown(each, f"{place}.{key}".lstrip("."))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _unknown(each, place)
    elif isinstance(value, str) and value == UNKNOWN:
        yield place


def _table(settings: Settings) -> dict[str, bool | int | float | str]:
    if isinstance(settings, dict):
        return settings
    parts = (text.partition("=") for text in settings)
    return {name.strip(): value.strip() if equals else 1 for name, equals, value in parts}
