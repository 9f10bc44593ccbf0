"""What an engine makes of a dispatch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from coopcheck.base.components import Array
from coopcheck.model.finding import Finding


@dataclass(frozen=True)
class Written:
    """The scalars of one type that the interpreter stored last, at each place of one buffer."""

    type: str  # f16, bf16, f32, f64, e4m3, e5m2, or u8 to u64
    offsets: Array  # int64, in bytes, ascending
    values: Array  # of a float in float64; of an integer in uint64
    # How far a correct device may lie from the value, in float64. Infinite where the specification
    # leaves the value open, or where workgroups that were not interpreted may change it.
    bounds: Array
    groups: Array  # that stored it, numbered along x first
    invocations: Array  # its local index
    instructions: Array  # the store's number


@dataclass(frozen=True)
class Outcome:
    buffers: Mapping[int, bytes]  # those of `Dispatch.returned`, by their index
    findings: Sequence[Finding] = ()
    written: Mapping[int, Sequence[Written]] = field(default_factory=dict)  # interpreter only
    sampled: int | None = None  # how many workgroups ran, if not all
    # Buffers in which a correct device may also store at places that the interpreter did not,
    # because a branch or an address is open.
    unsettled: frozenset[int] = frozenset()

    def joined(self) -> bytes:
        return b"".join(self.buffers.values())
