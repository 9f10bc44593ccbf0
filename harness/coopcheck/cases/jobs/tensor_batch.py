"""Tensor accesses that share one pipeline, and how they reach the shaders in shaders/tensor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from coopcheck.base.components import COMPONENTS, Array, Component
from coopcheck.cases.jobs.load_jobs import LoadJobs
from coopcheck.model import capabilities
from coopcheck.model.buffers import Input, Placement
from coopcheck.model.capabilities import DeviceInfo, Scope, Use
from coopcheck.model.jobs import Job, Missing, Nested, initializer, words
from coopcheck.numerics.addressing.access import CLAMP_MODES, MAX_RANK, NO_CLIP, Access, Axes

Operation = Literal["load", "store", "decode", "probe"]

KEPT = 77  # what the matrix holds before a load


@dataclass(frozen=True, kw_only=True)
class TensorBatch:
    """The accesses agree in matrix size, ranks, clamp mode, permutation and which setters they
    call. A case has one; the fuzzer has thousands."""

    accesses: Sequence[Access]
    operation: Operation
    component: Component = COMPONENTS["u32"]  # the probe's, since it reports all 32 bits
    use: Use = "accumulator"
    scope: Scope = "workgroup"
    clamp_value: int = 0
    element_offset: int = 0
    block_bytes: int = 16  # of what a callback's pointer addresses
    constant: bool = False  # compile the first access into the hardware shader
    authored: str | None = None
    across: int = 1  # matrices to a row of the output

    @property
    def has_callback(self) -> bool:
        return self.operation in ("decode", "probe")

    @property
    def planes(self) -> int:
        """A probe reports blockCoords, coordInBlock and the block, one matrix for each number."""
        return 2 * self.accesses[0].rank + 1 if self.operation == "probe" else 1

    @property
    def output_shape(self) -> tuple[int, int]:
        rows, columns = self.accesses[0].matrix
        return len(self.accesses) // self.across * rows, self.across * columns

    @property
    def value_bits(self) -> tuple[int, int]:
        """The callback returns base | hash & mask: a normal number, and never the sentinel."""
        if not self.component.is_float:
            return 0, 2 ** (8 * self.component.dtype.itemsize - 1) - 1
        one = self.component.to_bits(1)
        return one, self.component.to_bits(2) - one - 1

    def tiled(self, per_access: Array) -> Array:
        """Rearranges an array of (access, row, column, ...) into the output's rows and columns."""
        grid = per_access.reshape(-1, self.across, *per_access.shape[1:]).swapaxes(1, 2)
        return grid.reshape(*self.output_shape, *per_access.shape[3:])

    def untiled(self, row: int, column: int) -> tuple[int, int, int]:
        rows, columns = self.accesses[0].matrix
        return row // rows * self.across + column // columns, row % rows, column % columns

    def arguments(self, starts: Sequence[int]) -> Input:
        """Binding 0. `starts` has the first element of each access's tensor in its buffer."""
        structs = [self._struct(*pair) for pair in zip(self.accesses, starts, strict=True)]
        return Input.packed(np.array(words(structs), np.uint32))

    def jobs(self, device: DeviceInfo, matrices: Placement, start: int) -> list[Job | Missing]:
        """`matrices` is where loads put theirs, or where a store finds its own."""
        first = self.accesses[0]
        plane_stride = matrices.strides[2] if self.operation == "probe" else 0
        layout = (matrices.offset, matrices.pitch, self.across, plane_stride)
        loads = LoadJobs(
            device=device,
            component=self.component,
            size=first.matrix,
            count=len(self.accesses) * self.planes,
            push=(*first.matrix, *layout, self.component.to_bits(KEPT)),
            defines=self._common_defines(),
            includes={"source": "tensor/source.glsl"},
            addresses=(1,) if self.has_callback else (),
            authored=self.authored,
        )
        defines = _setter_defines(first)
        if self.constant:
            defines["CONSTANT_PARAMETERS"] = initializer(self._struct(first, start))
        has_blocks = first.block or self.has_callback
        features = capabilities.BLOCK_LOADS if has_blocks else capabilities.TENSOR_LOADS
        file = "tensor/store.comp" if first.store else "tensor/load.comp"
        hardware = loads.hardware(file, defines, features, first.matrix, self.use, self.scope)
        if first.store:
            return [loads.software("tensor/store_software.comp"), hardware]
        if self.operation == "probe":
            return [loads.software(), hardware]
        return [loads.software(), *loads.per_element(self.use), hardware]

    def _struct(self, access: Access, start: int) -> list[Nested]:
        """The members of Access in shaders/tensor/access.glsl."""
        layout = access.block_size, access.dims, access.strides, access.offset, access.slice_span
        return [
            *(start, CLAMP_MODES.index(access.clamp), self.clamp_value),
            *(access.block_after_dims, bool(access.strides)),
            *map(_padded, layout),
            len(access.view_order) if access.has_view else 0,
            *(bool(access.view_dims), bool(access.view_dims and access.view_strides)),
            *map(_padded, (access.view_order, access.view_dims, access.view_strides)),
            access.clip or NO_CLIP,
        ]

    def _common_defines(self) -> dict[str, object]:
        first = self.accesses[0]
        defines: dict[str, object] = {"RANK": first.rank, "PLANES": self.planes}
        defines["IS_STORE"] = str(first.store).lower()
        if self.has_callback:
            defines |= {
                "CALLBACK": True,
                "PROBE": self.operation == "probe",
                "BLOCK_BYTES": self.block_bytes,
                "BLOCK_ALIGNMENT": min(16, self.block_bytes & -self.block_bytes),
                "VALUE_BASE": f"{self.value_bits[0]}u",
                "VALUE_MASK": f"{self.value_bits[1]}u",
            }
        return defines


def _padded(values: Axes | None) -> Axes:
    return ((values or ()) + (0,) * MAX_RANK)[:MAX_RANK]


def _setter_defines(access: Access) -> dict[str, object]:
    order = access.view_order
    view = (len(order), str(bool(access.view_dims)).lower(), *order)
    return {
        "CLAMP": CLAMP_MODES.index(access.clamp),
        "EACH_AXIS(f)": f"EACH_{access.rank}(f)",
        "EACH_VIEW_AXIS(f)": f"EACH_{len(order)}(f)",
        "VIEW": ", ".join(map(str, view)) if access.has_view else None,
        "BLOCK_AFTER_DIMS": access.block_after_dims,
        "HAS_BLOCK": bool(access.block),
        "HAS_STRIDES": bool(access.strides),
        "HAS_VIEW_DIMS": bool(access.view_dims),
        "HAS_VIEW_STRIDES": bool(access.view_strides),
        "HAS_CLIP": bool(access.clip),
    }
