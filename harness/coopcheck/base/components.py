"""The scalar types of matrix elements, under the names that case files use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

WIDEST_SCALAR = 8  # bytes
ComponentName = Literal["f16", "bf16", "f32", "s8", "u8", "s32", "u32"]


def limits_of(dtype: np.dtype[Any]) -> "np.finfo[Any]":
    if dtype in (np.float16, np.float32, np.float64):
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Component:
    name: str
    numpy_name: str  # in numpy, or else in ml_dtypes
    glsl: str
    widened: ComponentName  # the 32-bit type in which it is summed
    sentinel: int  # fills outputs: a NaN, or an integer that no result of ours reaches

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if hasattr(np, self.numpy_name):
            return np.dtype(self.numpy_name)
        import ml_dtypes  # slow to import, and most runs use none of its types

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.numpy_name))
        return dtype

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "iu"

    @property
    def bits(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.dtype.itemsize}")

    @property
    def limits(self) -> "np.finfo[Any]":
        """The range and the precision of the type, which must be a float type."""
        return limits_of(self.dtype)

    def from_bits(self, bits: int) -> Array:
        return np.array(bits, np.uint64).astype(self.bits).view(self.dtype)

    def to_bits(self, value: float) -> int:
        return int(np.array(value, self.dtype).view(self.bits))

    def defines(self) -> dict[str, str]:
        return {
            "ELEMENT": self.glsl,
            f"ELEMENT_{self.name.upper()}": "1",
            "BITS": f"uint{8 * self.dtype.itemsize}_t",
        }


COMPONENTS = {
    component.name: component
    for component in (
        Component("f16", "float16", "float16_t", "f32", 0x7EA5),
        Component("bf16", "bfloat16", "bfloat16_t", "f32", 0x7FE5),
        Component("f32", "float32", "float", "f32", 0x7FC5A5A5),
        Component("e4m3", "float8_e4m3fn", "floate4m3_t", "f32", 0x7F),
        Component("e5m2", "float8_e5m2", "floate5m2_t", "f32", 0x7F),
        Component("s8", "int8", "int8_t", "s32", 0xA5),
        Component("u8", "uint8", "uint8_t", "u32", 0xA5),
        Component("s32", "int32", "int", "s32", 0xA5A5A5A5),
        Component("u32", "uint32", "uint", "u32", 0xA5A5A5A5),
        Component("f64", "float64", "double", "f32", 0x7FF8A5A5A5A5A5A5),
        Component("s16", "int16", "int16_t", "s32", 0xA5A5),
        Component("u16", "uint16", "uint16_t", "u32", 0xA5A5),
        Component("s64", "int64", "int64_t", "s32", 0xA5A5A5A5A5A5A5A5),
        Component("u64", "uint64", "uint64_t", "u32", 0xA5A5A5A5A5A5A5A5),
    )
}
