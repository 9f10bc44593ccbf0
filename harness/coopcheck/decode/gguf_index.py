"""The tensors of a GGUF file that the author asked for."""

from fnmatch import fnmatchcase
from pathlib import Path

from coopcheck.base.errors import BadInputError
from coopcheck.decode.weights import Weights
from coopcheck.numerics.gguf_file import read_tensors


def read_index(file: Path, pattern: str) -> list[Weights]:
    index = [
        Weights(file, tensor.name, tensor.type, tensor.offset, tensor.size)
        for tensor in read_tensors(file)
        if fnmatchcase(tensor.name.lower(), pattern.lower())
    ]
    if not index:
        raise BadInputError(f"{file}: no tensor matches {pattern}")
    return index
