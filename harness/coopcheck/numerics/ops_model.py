"""NV2's operations in numpy: their data, their results, and what some mistakes would give."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import RandomState

from coopcheck.base.components import Array

COMBINERS = {"sum": np.add, "max": np.maximum, "min": np.minimum}
FRAGMENT = 8  # the side of the pieces into which lavapipe splits a matrix
FIRST_LINE_OF_FRAGMENTS = (
    "the matrix is split into 8x8 fragments, and only the first line of them is combined: "
    "line i gets the reduction of fragment i alone"
)
SCALAR = 5
EXACT_IN_F16 = 2**11


@dataclass(frozen=True, kw_only=True)
class OpsModel:
    """Its fields are the keys of an `ops` case. Arrays are (matrix, row, column)."""

    operation: str
    matrix: tuple[int, int]
    type: str
    result_type: str
    over: str
    combine: str
    result: tuple[int, int] | None
    count: int

    @property
    def result_shape(self) -> tuple[int, int]:
        rows, columns = self.matrix
        if self.operation == "reduce" and self.over == "2x2":
            return rows // 2, columns // 2
        return (columns, rows) if self.operation == "transpose" else self.result or self.matrix

    def draw(self, rng: RandomState) -> Array:
        """Integers that both types hold, and that sum exactly in any order."""
        shape = (self.count, *self.matrix)
        names = {self.type, self.result_type}
        largest = (
            100
            if names & {"s8", "u8"}
            else 300
            if self.operation == "per-element"
            else EXACT_IN_F16
        )
        values = rng.randint(0 if names & {"u8", "u32"} else -largest, largest + 1, shape)
        if (self.operation, self.combine) != ("reduce", "sum"):
            return values
        terms = {"row": shape[2], "column": shape[1], "all": shape[1] * shape[2], "2x2": 4}[
            self.over
        ]
        largest = min(EXACT_IN_F16, (EXACT_IN_F16 if self.type == "f16" else 2**23) // terms)
        if largest:
            return np.asarray(rng.randint(1, largest + 1, shape) * rng.choice([-1, 1], shape))
        thinned: Array = rng.random_sample((self.count, terms)).argsort() < EXACT_IN_F16
        return np.asarray(thinned.reshape(shape) * rng.choice([-1, 1], shape))

    def apply(self, x: Array, y: Array) -> Array:
        if self.operation == "per-element":
            row, column = np.indices(self.matrix)
            return np.asarray(3 * x - y + SCALAR * row - column)
        if self.operation != "reduce":
            return x.swapaxes(1, 2) if self.operation == "transpose" else x
        reduce, (rows, columns) = COMBINERS[self.combine].reduce, self.result_shape
        if self.over == "2x2":
            return np.asarray(reduce(x.reshape(-1, rows, 2, columns, 2), axis=(2, 4)))
        axis = {"row": (2,), "column": (1,), "all": (1, 2)}[self.over]
        return np.broadcast_to(reduce(x, axis=axis, keepdims=True), (len(x), rows, columns))

    def mistaken(self, x: Array, y: Array) -> Iterator[tuple[str, Array]]:
        yield "the matrix passes through unchanged", x
        yield "the result is transposed", self.apply(x, y).swapaxes(1, 2)
        if self.operation == "per-element":
            yield "the two matrices are swapped", self.apply(y, x)
            row, column = np.indices(self.matrix)
            yield "the row and the column are swapped", 3 * x - y + SCALAR * column - row
        for over in ("row", "column", "all") if self.operation == "reduce" else ():
            other = replace(self, over=over, result=None)
            yield (
                f"the reduction is over {'everything' if over == 'all' else f'each {over}'}",
                other.apply(x, y),
            )

        if self.operation == "reduce" and self.over in ("row", "column"):
            yield FIRST_LINE_OF_FRAGMENTS, self._only_first_line_joined(x)

    def _only_first_line_joined(self, x: Array) -> Array:
        """Line i of fragments, past the first, gets the reduction of fragment i by itself."""
        axis, side = 2 if self.over == "row" else 1, FRAGMENT
        fragments = x.reshape(len(x), -1, side, self.matrix[1] // side, side).swapaxes(2, 3)
        result = self.apply(x, x).copy()
        for i, line in enumerate(np.split(result, result.shape[3 - axis] // side, 3 - axis)):
            if i:
                alone = fragments.reshape(len(x), -1, side, side)[:, i]
                line[...] = COMBINERS[self.combine].reduce(alone, axis=axis, keepdims=True)
        return result
