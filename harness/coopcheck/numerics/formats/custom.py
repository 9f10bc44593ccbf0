"""An author's own format, defined by a Python function."""

import runpy
from pathlib import Path

import numpy as np

from coopcheck.base.components import Array
from coopcheck.base.errors import BadInputError, as_bad_input
from coopcheck.numerics.formats.base import Format, as_bytes


class CustomFormat(Format):
    """The function maps (count, block bytes) uint8 to (count, values). If its file also has
    BLOCK, a structured numpy type, diagnoses use those field names."""

    is_custom = True

    def __init__(self, name: str, file: Path, function: str, block_bytes: int, values: int) -> None:
        self.name, self.values, self.file = name, values, file
        with as_bad_input(file):
            module = runpy.run_path(str(file))
            self.block = np.dtype(module.get("BLOCK", [("bytes", "u1", block_bytes)]))
        if not callable(module.get(function)):
            raise BadInputError(f"{file}: no function named {function}")
        if not self.block.names or self.block.itemsize != block_bytes:
            raise BadInputError(f"{file}: BLOCK must be a structured type of {block_bytes} bytes")
        self._function = module[function]

    def decode(self, blocks: Array) -> Array:
        with as_bad_input(self.file):
            decoded = np.asarray(self._function(as_bytes(blocks).copy()), np.float32)
        if decoded.size != len(blocks) * self.values:
            expected = (len(blocks), self.values)
            raise BadInputError(f"{self.file}: returned shape {decoded.shape}, not {expected}")
        return decoded.reshape(-1, self.values)
