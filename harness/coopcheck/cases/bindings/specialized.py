"""A case's shader, compiled and with its specialization constants set."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS
from coopcheck.cases.bindings.keys import ShaderKeys
from coopcheck.model.jobs import Executor, Shader
from coopcheck.spirv import reader
from coopcheck.spirv.interface import entry_point, entry_points
from coopcheck.spirv.module import Module
from coopcheck.spirv.specialize import Value, constants_by_id, resolve, specialize
from coopcheck.spirv.types import scalar_name


@dataclass(frozen=True)
class SpecializedShader:
    spirv: bytes  # as compiled, which is how the driver gets it
    module: Module  # with the constants set
    entry: str  # the id of the entry point
    entry_name: str
    constants: dict[int, int | bytes]  # by constant id


def load_shader(case: ShaderKeys, device: Executor) -> SpecializedShader:
    assert case.shader
    shader = Shader.of(case.shader, case.macros())
    spirv = device.compile(
        replace(
            shader, folders=case.include, optimised=case.optimised, debug=True, entry=case.entry
        )
    )
    return _specialized(spirv, case.shader, tuple(case.specialization()), case.entry)


def usual_entry(module: Module) -> str:
    """The only one, or else main."""
    first, *others = entry_points(module) or ["main"]
    return "main" if others else first


@lru_cache(maxsize=16)
def _specialized(
    spirv: bytes, file: str, constants: tuple[tuple[str, Value], ...], entry_name: str | None
) -> SpecializedShader:
    module = reader.load(spirv, file)
    entry_name = entry_name or usual_entry(module)
    values = resolve(module, constants)
    entry, encoded = entry_point(module, entry_name), _encoded(module, values)
    specialize(module, values)
    return SpecializedShader(spirv, module, entry, entry_name, encoded)


def _encoded(module: Module, values: Mapping[int, Value]) -> dict[int, int | bytes]:
    """Encodes each 32-bit constant as a word, and each other constant as bytes."""
    encoded: dict[int, int | bytes] = {}
    for number, each in constants_by_id(module).items():
        if number in values:
            component = COMPONENTS.get(scalar_name(module, each.type), COMPONENTS["u32"])
            raw = np.array(values[number]).astype(component.dtype).tobytes()
            encoded[number] = int.from_bytes(raw, "little") if len(raw) == 4 else raw
    return encoded
