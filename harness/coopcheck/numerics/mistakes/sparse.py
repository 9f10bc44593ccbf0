"""Mistakes in a sparse product, each replayed on the bytes that the device had."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coopcheck.base.components import Array
from coopcheck.model.buffers import Output
from coopcheck.model.jobs import Cause, Job, Observation
from coopcheck.numerics.compare import compare
from coopcheck.numerics.coo import Coo, read_indices
from coopcheck.numerics.mistakes.wording import listed

WIDTHS = (8, 16, 32, 64, 128)


@dataclass(frozen=True)
class WrongSparseOutput:
    coo: Coo
    index_bits: int
    dense: Array
    output: Output

    def explain(self, job: Job, observations: Sequence[Observation]) -> Cause | None:
        widths = [
            bits
            for bits in WIDTHS
            if bits != self.index_bits
            and all(
                self._fits(seen, self._as_read(seen, bits), self.dense) for seen in observations
            )
        ]
        if widths:
            text = (
                f"indices are read at the wrong width: they are stored in {self.index_bits} bits, "
                f"and read as {listed(widths, 'or')}"
            )
            return Cause(
                "index-width", text, "store the indices at the width that the kernel reads"
            )
        for cause, coo, dense in self._others():
            if all(self._fits(seen, coo, dense) for seen in observations):
                return cause
        return None

    def _as_read(self, seen: Observation, bits: int) -> Coo:
        rows, columns = (
            read_indices(each, len(self.coo.values), bits) for each in seen.buffers[:2]
        )
        return Coo(rows, columns, self.coo.values)

    def _others(self) -> Iterator[tuple[Cause, Coo, Array]]:
        coo, dense = self.coo, self.dense
        swapped = Coo(coo.columns, coo.rows, coo.values)
        yield Cause("transposed", "A is transposed: rows and columns are swapped"), swapped, dense
        if len(dense) == dense.shape[1]:
            yield (
                Cause("transposed", "B is transposed: it is read in the other order"),
                coo,
                dense.T,
            )
        based = Coo(coo.rows - 1, coo.columns - 1, coo.values)
        yield Cause("index-base", "indices are taken to count from 1"), based, dense
        entries = np.arange(len(coo.values))
        for which, order in (("first", entries), ("last", entries[::-1])):
            places = (coo.rows * len(dense) + coo.columns)[order]
            kept = order[np.unique(places, return_index=True)[1]]
            text = f"of duplicate entries only the {which} counts, where they should add up"
            yield Cause("duplicates", text), coo.picked(kept), dense
        run = np.cumsum(np.diff(coo.rows, prepend=-1) != 0)
        last_run = np.zeros(len(self.output.expected), np.int64)
        np.maximum.at(last_run, coo.rows, run)
        text = "entries are assumed sorted by row: only each row's last run of them counts"
        yield Cause("unsorted", text, "sort by row"), coo.picked(run == last_run[coo.rows]), dense
        yield Cause("terms-dropped", "the last entry is dropped"), coo.picked(entries[:-1]), dense

    def _fits(self, seen: Observation, coo: Coo, dense: Array) -> bool:
        m = len(self.output.expected)
        inside = (coo.rows >= 0) & (coo.rows < m) & (coo.columns >= 0) & (coo.columns < len(dense))
        expected, bound = coo.picked(inside).times(dense, m)
        return compare(replace(self.output, expected=expected, tolerance=bound), seen.output).agrees
