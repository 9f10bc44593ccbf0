"""The interface of a quantized format."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.random import RandomState

from harness.components import Array

FORMATS: dict[str, "Format"] = {}


class Format(ABC):
    name: ClassVar[str]
    values: ClassVar[int]  # per block
    block: ClassVar[np.dtype[Any]]  # a structured type with the format's own field names
    quantum: ClassVar[float]  # exact blocks decode to whole multiples of this

    def __init_subclass__(cls) -> None:
        FORMATS[cls.name.lower()] = cls()

    @property
    def callback(self) -> str:
        return f"formats/{self.name.lower()}.glsl"

    @abstractmethod
    def decode(self, blocks: Array) -> Array:
        """(count,) blocks to (count, values) float32."""

    @abstractmethod
    def draw(self, rng: RandomState, count: int, exact: bool) -> Array:
        """Legal blocks. Exact ones decode to f16 without rounding, in any order of evaluation."""
