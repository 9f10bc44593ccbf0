"""Pipeline stages and access types, and which of them a mask takes in.

The source is the Vulkan specification's chapter "Synchronization and Cache Control", under
"Pipeline Stages" and "Access Types". Where its revisions differ, this follows the most generous.
"""

from functools import lru_cache
from typing import NamedTuple

from coopcheck.dataflow.commands import ALL_COMMANDS

TOP_OF_PIPE = 0x1
DRAW_INDIRECT = 0x2
COMPUTE_SHADER = 0x800
ALL_TRANSFER = 0x1000
BOTTOM_OF_PIPE = 0x2000
HOST = 0x4000
ALL_GRAPHICS = 0x8000
COPY, RESOLVE, BLIT, CLEAR = (1 << bit for bit in range(32, 36))

_TRANSFERS = COPY | RESOLVE | BLIT | CLEAR
# No command that is followed runs in any other stage, but a chain of barriers may pass through
# one. They all count as one stage, which can only order more.
_OTHER = ALL_GRAPHICS
_ON_DEVICE = DRAW_INDIRECT | COMPUTE_SHADER | _TRANSFERS | _OTHER
_ENDS = TOP_OF_PIPE | BOTTOM_OF_PIPE
_KNOWN = DRAW_INDIRECT | COMPUTE_SHADER | _TRANSFERS | ALL_TRANSFER | ALL_COMMANDS | HOST | _ENDS

_NAMES = {
    TOP_OF_PIPE: "TOP_OF_PIPE",
    DRAW_INDIRECT: "DRAW_INDIRECT",
    COMPUTE_SHADER: "COMPUTE_SHADER",
    ALL_TRANSFER: "TRANSFER",
    COPY: "COPY",
    RESOLVE: "RESOLVE",
    BLIT: "BLIT",
    CLEAR: "CLEAR",
    BOTTOM_OF_PIPE: "BOTTOM_OF_PIPE",
    HOST: "HOST",
    ALL_COMMANDS: "ALL_COMMANDS",
}

_MEMORY_READ, _MEMORY_WRITE = 0x8000, 0x10000
_SHADER_READ = 0x20


class AccessType(NamedTuple):
    """One way in which a command reaches memory."""

    stage: int
    mask: int  # any one of these bits in an access mask takes it in
    is_write: bool
    stage_name: str
    access_name: str


def _read(stage: int, mask: int, stage_name: str, access_name: str) -> AccessType:
    return AccessType(stage, mask | _MEMORY_READ, False, stage_name, access_name)


def _write(stage: int, mask: int, stage_name: str, access_name: str) -> AccessType:
    return AccessType(stage, mask | _MEMORY_WRITE, True, stage_name, access_name)


STORAGE_READ = _read(COMPUTE_SHADER, _SHADER_READ | 1 << 33, "COMPUTE_SHADER", "SHADER_READ")
SAMPLED_READ = _read(COMPUTE_SHADER, _SHADER_READ | 1 << 32, "COMPUTE_SHADER", "SHADER_READ")
# Earlier revisions count a read of a uniform buffer as SHADER_READ too.
UNIFORM_READ = _read(COMPUTE_SHADER, _SHADER_READ | 0x8, "COMPUTE_SHADER", "UNIFORM_READ")
SHADER_WRITE = _write(COMPUTE_SHADER, 0x40 | 1 << 34, "COMPUTE_SHADER", "SHADER_WRITE")
INDIRECT_READ = _read(DRAW_INDIRECT, 0x1, "DRAW_INDIRECT", "INDIRECT_COMMAND_READ")
HOST_READ = _read(HOST, 0x2000 | 0x4000 | _MEMORY_WRITE, "HOST", "HOST_READ")
HOST_WRITE = _write(HOST, 0x4000, "HOST", "HOST_WRITE")
# A layout transition runs in no stage, so only a barrier that waits for all commands takes it in.
TRANSITION = _write(BOTTOM_OF_PIPE, 0, "ALL_COMMANDS", "NONE")

_TRANSFER_STAGES = {"copy": COPY, "clear": CLEAR, "blit": BLIT, "resolve": RESOLVE}
TRANSFER_READS = {
    name: _read(stage, 0x800, "TRANSFER", "TRANSFER_READ")
    for name, stage in _TRANSFER_STAGES.items()
}
TRANSFER_WRITES = {
    name: _write(stage, 0x1000, "TRANSFER", "TRANSFER_WRITE")
    for name, stage in _TRANSFER_STAGES.items()
}


@lru_cache(maxsize=256)
def named_stages(mask: int) -> int:
    """The stages of an access scope: only those that the mask names, and no earlier or later."""
    stages = mask & (DRAW_INDIRECT | COMPUTE_SHADER | _TRANSFERS | HOST)
    if mask & ALL_COMMANDS:
        stages |= _ON_DEVICE
    if mask & ALL_TRANSFER:
        stages |= _TRANSFERS
    if mask & ALL_GRAPHICS:
        stages |= DRAW_INDIRECT
    if mask & ~_KNOWN:
        stages |= _OTHER
    return stages


@lru_cache(maxsize=256)
def first_scope(mask: int) -> int:
    """The stages that a source mask waits for: those that it names, and logically earlier ones."""
    stages = named_stages(mask)
    if mask & (ALL_COMMANDS | BOTTOM_OF_PIPE):
        stages |= _ON_DEVICE | _ENDS
    if stages & (COMPUTE_SHADER | _OTHER):
        stages |= DRAW_INDIRECT
    return stages | mask & TOP_OF_PIPE


@lru_cache(maxsize=256)
def second_scope(mask: int) -> int:
    """The stages that a destination mask blocks: those that it names, and logically later ones."""
    stages = named_stages(mask)
    if mask & (ALL_COMMANDS | TOP_OF_PIPE):
        stages |= _ON_DEVICE | _ENDS
    if stages & DRAW_INDIRECT:
        stages |= COMPUTE_SHADER | _OTHER
    return stages | mask & BOTTOM_OF_PIPE


def in_access_scope(access: AccessType, stage_mask: int, access_mask: int) -> bool:
    return bool(access.stage & named_stages(stage_mask) and access.mask & access_mask)


def spelt(stage_mask: int) -> str:
    names = [name for bit, name in _NAMES.items() if stage_mask & bit]
    if stage_mask & ~_KNOWN:
        names.append("other stages")
    return " | ".join(names) or "NONE"
