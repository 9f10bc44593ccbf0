"""The scalar types of matrix elements, under the names that case files use."""

from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ComponentName = Literal["f16", "bf16", "f32", "s8", "u8", "s32", "u32"]


def limits_of(dtype: np.dtype[Any]) -> "np.finfo[Any]":
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Component:
    name: str
    dtype: np.dtype[Any]
    glsl: str
    widened: ComponentName  # the 32-bit type in which it is summed
    sentinel: int  # fills outputs: a NaN, or an integer that no result of ours reaches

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
        Component("f16", np.dtype(np.float16), "float16_t", "f32", 0x7EA5),
        Component("bf16", np.dtype(ml_dtypes.bfloat16), "bfloat16_t", "f32", 0x7FE5),
        Component("f32", np.dtype(np.float32), "float", "f32", 0x7FC5A5A5),
        Component("e4m3", np.dtype(ml_dtypes.float8_e4m3fn), "floate4m3_t", "f32", 0x7F),
        Component("e5m2", np.dtype(ml_dtypes.float8_e5m2), "floate5m2_t", "f32", 0x7F),
        Component("s8", np.dtype(np.int8), "int8_t", "s32", 0xA5),
        Component("u8", np.dtype(np.uint8), "uint8_t", "u32", 0xA5),
        Component("s32", np.dtype(np.int32), "int", "s32", 0xA5A5A5A5),
        Component("u32", np.dtype(np.uint32), "uint", "u32", 0xA5A5A5A5),
        Component("f64", np.dtype(np.float64), "double", "f32", 0x7FF8A5A5A5A5A5A5),
        Component("s16", np.dtype(np.int16), "int16_t", "s32", 0xA5A5),
        Component("u16", np.dtype(np.uint16), "uint16_t", "u32", 0xA5A5),
        Component("s64", np.dtype(np.int64), "int64_t", "s32", 0xA5A5A5A5A5A5A5A5),
        Component("u64", np.dtype(np.uint64), "uint64_t", "u32", 0xA5A5A5A5A5A5A5A5),
    )
}
