"""Real weights from a GGUF file, mapped into memory one chunk at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from coopcheck.decode.samples import Samples, decode_quietly, tolerance
from coopcheck.numerics.formats import Format

CHUNK_VALUES = 2**21


class Weights(Struct, frozen=True):
    file: Path
    name: str
    format_name: str
    offset: int
    size: int  # in bytes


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
