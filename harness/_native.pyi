from collections.abc import Callable, Sequence
from typing import Any, NoReturn

class VulkanError(RuntimeError): ...

class PhysicalDevice:
    def describe(self) -> dict[str, Any]: ...

class Instance:
    def __init__(self, loader: str, validate: bool, /) -> None: ...
    def physical_devices(self) -> list[PhysicalDevice]: ...
    def take_messages(self) -> list[str]: ...

class Device:
    def __init__(
        self,
        physical: PhysicalDevice,
        on_failure: Callable[[str], NoReturn],
        robust: bool = False,
        /,
    ) -> None: ...

class Pipeline:
    cache: bytes
    seconds: list[float]
    def __init__(
        self,
        device: Device,
        spirv: bytes,
        constants: Sequence[int],
        buffer_count: int,
        push_words: int,
        subgroup_size: int,
        constant_ids: Sequence[int] = (),
        cached: bytes = b"",
        /,
    ) -> None: ...
    def dispatch(
        self,
        buffers: Sequence[bytes],
        push: Sequence[int],
        addresses: Sequence[int],
        groups: tuple[int, int, int],
        outputs: Sequence[int] = (),
        timed_repeats: int = 0,
        /,
    ) -> bytes: ...
