"""Real weights from a GGUF file, mapped into memory one chunk at a time."""

import struct
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from msgspec import Struct

from harness.callback.samples import Samples, decode_quietly, tolerance
from harness.errors import BadInputError
from harness.formats import Format

CHUNK_VALUES = 2**21


class Weights(Struct, frozen=True):
    file: Path
    name: str
    format_name: str
    offset: int
    size: int  # in bytes


class _TensorReader(gguf.GGUFReader):
    """Steps over lists of metadata: for a large vocabulary, reading them takes most of a GiB."""

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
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


def read_index(file: Path, pattern: str) -> list[Weights]:
    try:
        tensors = _TensorReader(file).tensors
    except OSError as error:
        raise BadInputError(f"{file}: {error.strerror}") from error
    except Exception as error:  # the reader lets numpy's complaints through, of several types
        raise BadInputError(f"{file}: truncated, or not a GGUF file: {error}") from error
    index = [
        Weights(file, t.name, t.tensor_type.name, int(t.data_offset), int(t.n_bytes))
        for t in tensors
        if fnmatchcase(t.name.lower(), pattern.lower())
    ]
    if not index:
        raise BadInputError(f"{file}: no tensor matches {pattern}")
    return index


def chunks(format: Format, tensors: Sequence[Weights]) -> Iterator[tuple[str, Samples]]:
    """Leaves out blocks that f16 cannot hold."""
    step = CHUNK_VALUES // format.values
    for tensor in tensors:
        total = tensor.size // format.block.itemsize
        for first in range(0, total, step):
            offset, count = tensor.offset + first * format.block.itemsize, min(step, total - first)
            blocks = np.array(np.memmap(tensor.file, format.block, "r", offset, (count,)))
            expected, usable = decode_quietly(format, blocks)
            if usable.any():
                samples = Samples(
                    blocks[usable], expected[usable], tolerance(expected[usable], False)
                )
                yield f"{tensor.name}, from block {first}", samples
