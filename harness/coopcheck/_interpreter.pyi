from collections.abc import Sequence

OPERATIONS: list[str]
TYPES: list[str]

class Refusal(Exception): ...  # noqa: N818

class Program:
    def __init__(
        self, code: bytes, constants: bytes, variables: bytes, registers: int, is_unrounded: bool, /
    ) -> None: ...

class Machine:
    def __init__(
        self, program: Program, lanes: int, subgroup_size: int, layout: int, robust: bool, /
    ) -> None: ...
    def add_memory(
        self,
        contents: bytes,
        address: int,
        inside: tuple[int, int],
        watched: tuple[int, int],
        word_bits: int,
        is_input: bool,
        is_shared: bool,
        declaration: int,
        /,
    ) -> bytes: ...
    def add_object(
        self,
        memory: int,
        offset: int,
        size: int,
        robustness: int,
        is_uniform: bool,
        is_frayed: bool,
        /,
    ) -> None: ...
    def run_group(self, number: int, id: Sequence[int], /) -> bool: ...
    def start_trace(self, limit: int, focus: int, /) -> None: ...
    def slice_trace(self, memory: int, offset: int, /) -> None: ...
    @property
    def work(self) -> int: ...
    def events(self) -> list[tuple[str, int, int, int, list[int]]]: ...
    def stored(self, memory: int, by_last_group: bool, /) -> bytes: ...
    def is_unsettled(self, memory: int, /) -> bool: ...
    def is_overrun(self, object: int, /) -> bool: ...
    def were_stored(self, memory: int, offsets: bytes, /) -> bytes: ...
    def trace(self) -> tuple[bytes, bytes, bytes, int]: ...
