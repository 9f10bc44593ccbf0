"""Spreads numpy's work on a large matrix over the cores. A worker's BLAS has only one thread."""

import os
from collections.abc import Callable

LARGE = 2**21  # elements; below this, threads cost more than they save
ROWS = 256


def for_blocks_of_rows(work: Callable[[slice], object], rows: int, is_large: bool) -> None:
    if not is_large:
        work(slice(None))
        return
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(work, (slice(first, first + ROWS) for first in range(0, rows, ROWS))))
