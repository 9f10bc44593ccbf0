"""The file that holds what a program gave Vulkan between its dispatches.

Each line is a JSON array of a process's number and one command. The lines of one process are in
the order of its calls.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from coopcheck.capture.records import COMMANDS, Count
from coopcheck.capture.store import damaged, open_plain
from coopcheck.dataflow.commands import Command

MAX_LINE_BYTES = 64 << 20

_DECODER = msgspec.json.Decoder(tuple[Count, Command])


def encode_command(process: int, command: Command) -> bytes:
    return msgspec.json.encode((process, command)) + b"\n"


def read_commands(folder: Path) -> Iterator[tuple[int, Command]]:
    """Yields nothing for a capture in format 1, which has no such file."""
    path = folder / COMMANDS
    if not os.path.lexists(path):
        return
    with open_plain(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                return  # coopcheck was killed while it wrote this line
            try:
                yield _DECODER.decode(line.removeprefix(b"\xef\xbb\xbf"))
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise damaged(f"{path}:{number}", error) from error
