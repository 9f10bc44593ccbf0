"""An open device. Only worker processes make one: a driver may take its process down."""

import os
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import NoReturn, Protocol

from msgspec import Struct

from harness import _native
from harness.capabilities import DeviceInfo
from harness.device.compiler import Compiler
from harness.device.dispatch import Dispatch
from harness.plan.jobs import Shader
from harness.resources import SHADERS
from harness.verdict import Phase

# Tells the parent what the worker is about to do, and to which job, in case it never returns.
Announce = Callable[[Phase, str], None]


class ValidationError(Exception):
    """The validation layer objected; the arguments are its messages."""


class Executor(Protocol):
    info: DeviceInfo

    def compile(self, shader: Shader) -> bytes: ...

    def run(self, dispatch: Dispatch, label: str) -> bytes: ...


class Setup(Struct, frozen=True, kw_only=True):
    compiler: str
    compiler_version: str
    loader: str
    index: int  # among the devices that the loader finds in the worker's environment
    info: DeviceInfo
    validate: bool = False
    shaders: Path = SHADERS

    def __hash__(self) -> int:
        return hash((self.loader, self.index))  # the default would trip over info's dict


class Session:
    def __init__(self, setup: Setup, announce: Announce) -> None:
        self.info = setup.info
        self._announce = announce
        self.compiler = Compiler(setup.compiler, setup.shaders)
        self._pipeline = lru_cache(maxsize=128)(self._create_pipeline)
        self._label = ""
        announce(Phase.DEVICE_QUERY, "")
        try:
            self._instance = _native.Instance(setup.loader, setup.validate)
            devices = self._instance.physical_devices()[setup.index :]
            if not devices or devices[0].describe()["name"] != setup.info.name:
                self._fail(f"{setup.info.name} is no longer there")
            self._device = _native.Device(devices[0], self._fail)
        except _native.VulkanError as error:
            self._fail(str(error))
        announce(Phase.HOST, "")

    def compile(self, shader: Shader) -> bytes:
        # glslang can crash too, and the driver must not get the blame.
        self._announce(Phase.HOST, f"while glslang compiled {Path(shader.file).name}")
        spirv = self.compiler.compile(shader)
        self._announce(Phase.HOST, "")
        return spirv

    def run(self, dispatch: Dispatch, label: str) -> bytes:
        self._label = label
        push_words = len(dispatch.push) + 2 * len(dispatch.addresses)
        layout = (len(dispatch.buffers), push_words, dispatch.subgroup_size)
        try:
            pipeline = self._pipeline(dispatch.spirv, dispatch.constants, *layout)
            self._announce(Phase.DISPATCH, label)
            output = pipeline.dispatch(
                dispatch.buffers, dispatch.push, dispatch.addresses, dispatch.groups
            )
        except _native.VulkanError as error:
            self._fail(str(error))
        self._announce(Phase.HOST, "")
        self._raise_messages()
        return output

    def _create_pipeline(
        self, spirv: bytes, constants: tuple[int, ...], buffers: int, push_words: int, subgroup: int
    ) -> _native.Pipeline:
        self._announce(Phase.PIPELINE_CREATION, self._label)
        pipeline = _native.Pipeline(self._device, spirv, constants, buffers, push_words, subgroup)
        # Raising here keeps an invalid pipeline out of the cache, so each case hears of it.
        self._raise_messages()
        return pipeline

    def _raise_messages(self) -> None:
        if messages := self._instance.take_messages():
            raise ValidationError(*messages)

    def _fail(self, result: str) -> NoReturn:
        """After a Vulkan error nothing in this process can be trusted, so the worker ends."""
        if "DeviceLost" in result:
            self._announce(Phase.DEVICE_LOST, self._label)
        print(f"Vulkan: {result}", file=sys.stderr, flush=True)
        os._exit(1)


@cache
def open_session(setup: Setup, announce: Announce) -> Session:
    return Session(setup, announce)
