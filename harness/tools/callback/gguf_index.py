"""Where the tensors of a GGUF file lie."""

import struct
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from harness.base.errors import BadInputError
from harness.tools.callback.weights import Weights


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
