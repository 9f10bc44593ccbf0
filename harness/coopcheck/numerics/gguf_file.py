"""Where the tensors of a GGUF file lie. `gguf` is slow to import, so import this late."""

import difflib
import struct
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np

from coopcheck.base.errors import BadInputError
from coopcheck.numerics.formats import FORMATS

# `gguf` 0.19 lacks the last two, and refuses a whole file for one such tensor.
_TYPE_NAMES = {int(kind): kind.name for kind in gguf.GGMLQuantizationType}
_TYPE_NAMES |= {42: "Q2_0", 43: "F8_E4M3"}
_SCALARS = {"F64": "f64", "F32": "f32", "F16": "f16", "BF16": "bf16", "F8_E4M3": "e4m3"}
_SCALARS |= {f"I{bits}": f"s{bits}" for bits in (8, 16, 32, 64)}


class GgufTensor(NamedTuple):
    name: str
    type: str  # as ggml calls it
    shape: tuple[int, ...]  # in values, with the innermost axis last
    offset: int
    size: int  # in bytes; 0 for a type that is not known

    @property
    def buffer_type(self) -> str:
        """The tensor's type, as a case file names it."""
        return _SCALARS.get(self.type, self.type)


class _Reader(gguf.GGUFReader):
    index: list[GgufTensor]

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        """Steps over lists of metadata: reading a large vocabulary takes most of a GiB."""
        if raw_type != gguf.GGUFValueType.ARRAY or self.byte_order != "I":
            return super()._get_field_parts(orig_offs, raw_type)
        raw = self.data.data
        item_type, count = struct.unpack_from("<IQ", raw, orig_offs)
        end = orig_offs + 12
        if item_type == gguf.GGUFValueType.STRING:
            for _ in range(count):
                end += 8 + struct.unpack_from("<Q", raw, end)[0]
        elif item_type in self.gguf_scalar_to_np:
            end += count * np.dtype(self.gguf_scalar_to_np[item_type]).itemsize
        else:
            return super()._get_field_parts(orig_offs, raw_type)
        return end - orig_offs, [], [], [gguf.GGUFValueType.ARRAY]

    def _build_tensors(self, start_offs: int, fields: list[gguf.ReaderField]) -> None:
        self.index = []
        for field in fields:
            *_, dims, [number], [offset] = (part.tolist() for part in field.parts)
            type, start = _TYPE_NAMES.get(number, f"type {number}"), int(start_offs) + offset
            size = _size(type, prod(dims))
            if start + size > len(self.data):
                raise ValueError(f"{field.name} ends after the file does")
            self.index.append(GgufTensor(field.name, type, tuple(reversed(dims)), start, size))


def read_tensors(file: Path) -> list[GgufTensor]:
    try:
        return _Reader(file).index
    except OSError as error:
        raise BadInputError(f"{file}: {error.strerror}") from error
    except Exception as error:  # the reader lets numpy's complaints through, of several types
        raise BadInputError(f"{file}: truncated, or not a GGUF file: {error}") from error


def find_tensor(file: Path, name: str) -> GgufTensor:
    tensors = {tensor.name: tensor for tensor in read_tensors(file)}
    if name not in tensors:
        close = difflib.get_close_matches(name, tensors, 3) or list(tensors)[:3]
        raise BadInputError(f"{file}: no tensor is named {name!r}; it has {', '.join(close)}, ...")
    return tensors[name]


def _size(type: str, values: int) -> int:
    if type in _SCALARS:
        return values * (1 if type == "F8_E4M3" else int(type.lstrip("BFI")) // 8)
    format = FORMATS.get(type.lower())
    return values // format.values * format.block.itemsize if format else 0
