"""Drops the barriers of a recorded program one at a time, and counts those that are then missed.

    python benchmarks/dropped_barriers.py CAPTURE

The capture must hold every dispatch of one process. A drop that is not reported is held against a
plain model that knows nothing of the graph: the barrier is redundant if the commands since the last
barrier or wait touch no byte in conflict with those up to the next. That model suits a program
whose barriers all cover everything, as llama.cpp's do.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product, takewhile
from pathlib import Path

import numpy as np

from coopcheck.base.components import Array
from coopcheck.capture.command_log import read_commands
from coopcheck.capture.dispatch_check import DispatchResult, check_dispatch
from coopcheck.capture.kind import captured_cases
from coopcheck.dataflow.accesses import Footprint
from coopcheck.dataflow.commands import Barrier, Command, Dispatched, HostWait, TransferCommand
from coopcheck.dataflow.graph import DataFlowGraph
from coopcheck.engines.vulkan.survey import choose, find_targets
from coopcheck.runner.runner import Runner

Logged = tuple[Command, Footprint | None]


def log_of(folder: Path) -> list[Logged]:
    target = choose(find_targets(print, selector="interpreter"), "interpreter")
    footprints = {}
    for result in Runner(target, check=check_dispatch).run(list(captured_cases(folder))):
        assert isinstance(result, DispatchResult), f"{result.id} was not interpreted"
        footprints[result.case["dispatch"]] = result.footprint
    return [
        (command, footprints[command.number] if isinstance(command, Dispatched) else None)
        for _, command in read_commands(folder)
    ]


def errors_in(log: Iterable[Logged]) -> list[str]:
    graph = DataFlowGraph()
    for command, footprint in log:
        graph.add(command, footprint)
    findings = (each for found in graph.finish().values() for each in found)
    return [each.message for each in findings if each.level == "error"]


def accesses(log: Iterable[Logged]) -> Iterator[tuple[int, bool, Array]]:
    """Up to the first barrier or wait: each one's allocation, whether it writes, and its bytes."""
    for command, footprint in takewhile(lambda e: not isinstance(e[0], Barrier | HostWait), log):
        if isinstance(command, TransferCommand):
            for is_write, spans in ((False, command.reads), (True, command.writes)):
                for span in spans:
                    yield span.allocation, is_write, span.start + np.arange(span.size)
        elif isinstance(command, Dispatched) and footprint:
            for index, use in footprint.buffers.items():
                span = command.buffers[index]
                for is_write, ranges in ((False, use.reads), (True, use.writes)):
                    if parts := list(map(np.arange, ranges.starts, ranges.ends)):
                        yield span.allocation, is_write, span.start + np.concatenate(parts)


def is_redundant(log: list[Logged], at: int) -> bool:
    pairs = product(accesses(reversed(log[:at])), accesses(log[at + 1 :]))
    return not any(
        first[0] == second[0] and (first[1] or second[1]) and np.isin(first[2], second[2]).any()
        for first, second in pairs
    )


def main(folder: Path) -> None:
    log = log_of(folder)
    started = time.process_time()
    errors = errors_in(log)
    print(
        f"As recorded: {len(errors)} errors, in {time.process_time() - started:.2f} s",
        *errors,
        sep="\n",
    )
    outcomes = Counter[str]()
    for at, (command, _) in enumerate(log):
        if isinstance(command, Barrier):
            is_reported = bool(set(errors_in(log[:at] + log[at + 1 :])) - set(errors))
            need = "redundant" if is_redundant(log, at) else "needed"
            outcomes[f"{need}, {'reported' if is_reported else 'not reported'}"] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
