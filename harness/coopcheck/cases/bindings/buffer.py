"""One buffer of a case of the kind `shader`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.errors import BadInputError
from coopcheck.base.expression import ExpressionError
from coopcheck.base.text import as_path
from coopcheck.model.dispatch import Image
from coopcheck.numerics.formats import FORMATS, Format
from coopcheck.numerics.formats.custom import CustomFormat

MAX_BINDING = 2**16 - 1
MAX_SET = 31
FILE_SUFFIXES = (".npy", ".bin")

Count = int | str  # a string is an expression over the sizes
Tolerance = Annotated[float, Meta(ge=0, le=1e6)]
BlockSize = Annotated[int, Meta(ge=1, le=1024)]
Listed = tuple[int | float | str, ...]
if TYPE_CHECKING:
    Data = str | Listed | dict[str, Any] | Array
    Reference = str | Array
else:  # only a program can give arrays
    Data = str | Listed | dict[str, Any]
    Reference = str

_TENSOR = re.compile(r"(.*\.gguf):(.*)", re.IGNORECASE)


class Buffer(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What it does not say comes from the shader's declaration of its name, and from its data."""

    binding: Annotated[int, Meta(ge=0, le=MAX_BINDING)] | None = None
    set: Annotated[int, Meta(ge=0, le=MAX_SET)] = 0
    element: Annotated[int, Meta(ge=0, le=MAX_BINDING)] = 0  # of an array of descriptors
    type: str = ""  # a component or a quantized format
    shape: Annotated[tuple[Count, ...], Meta(min_length=1, max_length=8)] = ()
    pitch: Count | None = None  # this and the offset count elements, or a format's blocks
    offset: Count = 0
    data: Data | None = None
    output: bool = False
    reference: Reference | None = None
    tolerance: Tolerance | None = None
    inside: str | None = None  # it is a range of this buffer's memory
    at: Count = 0  # where that range starts, in bytes
    addresses: dict[str, str] | None = None  # by their place in bytes: "&NAME + BYTES"
    image: Image | None = None
    decoder: str | None = None  # FILE.py[:FUNCTION], for a format of the author's own
    block_bytes: BlockSize | None = None
    block_values: BlockSize | None = None

    @property
    def is_output(self) -> bool:
        return self.output or self.reference is not None

    @property
    def has_blocks(self) -> bool:
        return bool(self.decoder) or self.type.lower() not in COMPONENTS

    @property
    def has_formula(self) -> bool:
        """Whether the buffer's reference is a formula."""
        return isinstance(self.reference, str) and not is_file(self.reference)

    def unit(self) -> tuple[int, int]:
        """The values and the bytes of one element or block."""
        if self.decoder or self.block_bytes or self.block_values:
            if not (self.decoder and self.block_bytes and self.block_values):
                raise ExpressionError("`decoder`, `block_bytes` and `block_values` go together")
            return self.block_values, self.block_bytes
        if component := COMPONENTS.get(self.type.lower()):
            return 1, component.dtype.itemsize
        if format := FORMATS.get(self.type.lower()):
            return format.values, format.block.itemsize
        known = ", ".join(dict.fromkeys([*COMPONENTS, *(f.name for f in FORMATS.values())]))
        raise ExpressionError(f"no type {self.type!r}; choose from {known}, or give a `decoder`")

    def format(self) -> Format:
        """Returns the block format. For a custom one, this runs the user's Python file."""
        if not self.decoder:
            return FORMATS[self.type.lower()]
        values, size = self.unit()
        file, function = decoder_parts(self.decoder)
        return CustomFormat(self.type, Path(file), function, size, values)

    def located(self, folder: Path) -> Self:
        def resolved(text: Any) -> Any:
            if tensor := tensor_in(text):
                return f"{_existing(folder, tensor[0])}:{tensor[1]}"
            return _existing(folder, text) if is_file(text) else text

        found = replace(self, data=resolved(self.data), reference=resolved(self.reference))
        if self.decoder:
            file, function = decoder_parts(self.decoder)
            decoder = f"{_existing(folder, file)}:{function}"
            found = replace(found, decoder=decoder, type=self.type or Path(file).stem)
        if (tensor := tensor_in(found.data)) and not (self.type and self.shape):
            from coopcheck.numerics.gguf_file import find_tensor

            try:
                stored = find_tensor(Path(tensor[0]), tensor[1])
            except BadInputError as error:
                raise ExpressionError(str(error)) from error
            type, shape = self.type or stored.buffer_type, self.shape or stored.shape
            found = replace(found, type=type, shape=shape)
        return found


def decoder_parts(text: str) -> tuple[str, str]:
    """The file and the function in "FILE.py" or "FILE.py:FUNCTION"."""
    file, _, function = text.rpartition(":")
    return (file, function) if file and function.isidentifier() else (text, "decode")


def is_file(text: object) -> bool:
    return isinstance(text, str) and text.lower().endswith(FILE_SUFFIXES)


def tensor_in(text: object) -> tuple[str, str] | None:
    """The file and the name in "MODEL.gguf:TENSOR"."""
    if not isinstance(text, str):
        return None
    found = _TENSOR.fullmatch(f"{text}:" if text.lower().endswith(".gguf") else text)
    return (found[1], found[2]) if found else None


def _existing(folder: Path, text: str) -> str:
    if not os.path.isfile(path := as_path(folder, text)):  # noqa: PTH113 (long names)
        raise ExpressionError(f"no such file: {path}")
    return str(path.resolve())
