"""A `decode` case that names the user's own callback: what the command takes, as keys."""

import dataclasses
from pathlib import Path
from typing import ClassVar, Self

from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.base.errors import ParameterError
from coopcheck.base.expression import ExpressionError
from coopcheck.cases.bindings.buffer import BlockSize, Buffer
from coopcheck.decode.kind import CallbackCase, functions_in
from coopcheck.decode.requests import plan_requests
from coopcheck.decode.source import DecodeSource, Reference
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.model.jobs import Executor, Plan
from coopcheck.model.kind import Kind
from coopcheck.numerics.addressing.storage import Order
from coopcheck.numerics.formats import FORMATS


class CallbackKeys(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "decode"
    file_keys: ClassVar[tuple[str, ...]] = ("callback",)
    folder_keys: ClassVar[tuple[str, ...]] = ("include",)
    text_keys: ClassVar[tuple[str, ...]] = ("function", "decoder")
    not_data: ClassVar[tuple[str, ...]] = ("callback", "include", "decoder")

    callback: str  # the GLSL file
    format: str
    function: str | None = None
    include: tuple[str, ...] = ()
    defines: dict[str, int | float | str] | None = None
    storage: Order = "row-major"
    decoder: str | None = None  # FILE.py[:FUNCTION], for a format of the user's own
    block_bytes: BlockSize | None = None
    block_values: BlockSize | None = None

    def __post_init__(self) -> None:
        if self.shader:
            raise ParameterError("shader", "a case with a `callback` has no shader of its own")
        own_format = (self.decoder, self.block_bytes, self.block_values)
        if any(own_format) and not all(own_format):
            raise ParameterError(
                "decoder", "it goes together with `block_bytes` and `block_values`"
            )
        if not self.decoder and self.format not in FORMATS:
            known = ", ".join(format.name for format in FORMATS.values())
            raise ParameterError("format", f"choose from {known}, or give a `decoder`")

    def located(self, folder: Path) -> Self:
        try:
            return replace(self, decoder=Buffer(decoder=self.decoder).located(folder).decoder)
        except ExpressionError as error:
            raise ParameterError("decoder", str(error)) from error

    @property
    def shader_names(self) -> tuple[str, ...]:
        return (Path(self.callback).name,)

    def wrapped(self, device: Executor) -> WrappedCallback:
        return self._functions(device)[0].wrapped(device)

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        """The file may have a vector form of the function too, which is checked next."""
        first, *others = self._functions(device)
        return dataclasses.replace(
            first.prepare(rng, device), then=lambda _: (e.prepare(rng, device) for e in others)
        )

    def _functions(self, device: Executor) -> list[CallbackCase]:
        source = DecodeSource(
            file=Path(self.callback),
            format_name=self.format,
            function=self.function,
            folders=tuple(map(Path, self.include)),
            defines=tuple((name, str(value)) for name, value in (self.defines or {}).items()),
            order=self.storage,
            reference=Reference.parse(self.decoder, self.block_bytes, self.block_values),
        )
        requests, _ = plan_requests(source, None, "*")
        return [each for request in requests for each in functions_in(request, device)[0]]
