"""The shaders of shaders/tuned as jobs, if the device can run them in this tiling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from coopcheck.cases.jobs.under_test import under_test
from coopcheck.model import capabilities
from coopcheck.model.capabilities import DeviceInfo, Shape
from coopcheck.model.jobs import Job, Missing, Shader, groups_over, initializer
from coopcheck.model.verdict import PathName

Kernel = Literal["plain", "khr", "nv2", "nv2-subgroup"]
Macros = dict[str, int]

CHUNK_BYTES = 16
SIMPLE_TILE = (8, 8)
MAX_SUMS_EACH = 128  # more spill out of any device's registers
# Of matrices, per subgroup and tile. lavapipe expands each into hundreds of instructions.
MAX_CPU_MULTIPLIES = 16


class _UnfitError(Exception):
    """The argument says why the device cannot run the tiling."""


def path_of(kernel: Kernel) -> PathName:
    return PathName.SOFTWARE if kernel == "plain" else PathName.HARDWARE


@dataclass(frozen=True, kw_only=True)
class TunedJobs:
    device: DeviceInfo
    kernel: Kernel
    quantized: bool
    tile: tuple[int, int, int]
    part: tuple[int, int]  # for all but nv2
    invocations: int  # for nv2, as is `unroll`
    unroll: int
    parameters: Sequence[int]  # the members of shaders/tuned/operands.glsl
    constant: bool
    authored: str | None

    def control(self) -> Job:
        rows, columns = SIMPLE_TILE
        macros = {"TILE_M": rows, "TILE_N": columns, "INVOCATIONS": rows * columns}
        shader = Shader.of("tuned/simple.comp", macros | {"QUANTIZED": self.quantized})
        return self._job(PathName.SOFTWARE, "simple", shader, SIMPLE_TILE)

    def tuned(self) -> Job | Missing:
        fit = {
            "plain": self._plain,
            "khr": self._khr,
            "nv2": self._nv2,
            "nv2-subgroup": self._nv2_subgroup,
        }[self.kernel]
        try:
            defines: dict[str, object] = {**fit(), **_named("TILE", self.tile)}
        except _UnfitError as error:
            return Missing(path_of(self.kernel), str(error))
        defines["QUANTIZED"] = self.quantized
        defines["CONSTANT_PARAMETERS"] = self.constant and initializer(self.parameters)
        shader = under_test(self.authored, f"tuned/{self.kernel}.comp", defines)
        return self._job(
            path_of(self.kernel), "authored" if self.authored else "tuned", shader, self.tile[:2]
        )

    def _plain(self) -> Macros:
        return self._staging_both(self._parts) | _named("PART", self.part)

    def _khr(self) -> Macros:
        self._needs(*capabilities.KHR)
        shape = self._largest([s for s in self._shapes() if self.tile[2] % (2 * s.k) == 0])
        multiplies = self.part[0] * self.part[1] * self.tile[2] // (shape.m * shape.n * shape.k)
        if multiplies > MAX_CPU_MULTIPLIES and not self.device.is_gpu:
            raise _UnfitError("the tiling is for a GPU, and would take a CPU minutes to compile")
        return self._staging_both(self._parts * self.device.subgroup_size) | self._part_of(shape)

    def _nv2(self) -> Macros:
        features = capabilities.BLOCK_LOADS if self.quantized else capabilities.TENSOR_LOADS
        self._needs(*features, *capabilities.WORKGROUP_SCOPE)
        if not any(
            shape.invocations == self.invocations and self.device.allows_tile(shape, self.tile)
            for shape in self.device.multiplies("f16", "f32", "workgroup")
        ):
            raise _UnfitError("no shape at workgroup scope suits the tiling")
        scales = self._scales(self.invocations) if self.quantized else 0
        shared = scales + self.device.reserved_shared_bytes
        return self._workgroup(self.invocations, shared) | {"UNROLL": self.unroll}

    def _nv2_subgroup(self) -> Macros:
        self._needs(*capabilities.BLOCK_LOADS)
        shape = self._largest([s for s in self._shapes() if s.k == 16])
        invocations = 2 * self._parts * self.device.subgroup_size
        shared = (
            self._staged(self.tile[1], self.tile[2] // 8, invocations)
            + self._scales(invocations)
            + self.tile[0] * 9 * CHUNK_BYTES  # the quants
            + self._parts * shape.m * shape.n * 4  # the sums that are handed over
        )
        return self._workgroup(invocations, shared, halves=2) | self._part_of(shape)

    @property
    def _parts(self) -> int:
        return self.tile[0] // self.part[0] * (self.tile[1] // self.part[1])

    def _needs(self, *features: str) -> None:
        if reason := self.device.lacks(*features):
            raise _UnfitError(reason)

    def _shapes(self) -> list[Shape]:
        return [
            shape
            for shape in self.device.multiplies("f16", "f32", "subgroup")
            if not (shape.flexible or self.part[0] % shape.m or self.part[1] % shape.n)
            and not (shape.k % 8 or shape.n % 4)  # loads and stores start at whole chunks
        ]

    def _largest(self, shapes: list[Shape]) -> Shape:
        if not shapes:
            raise _UnfitError("no f16 to f32 shape at subgroup scope suits the tiling")
        return max(shapes, key=lambda shape: shape.m * shape.n * shape.k)

    def _part_of(self, shape: Shape) -> Macros:
        return _named("PART", self.part) | _named("SHAPE", (shape.m, shape.n, shape.k))

    def _staging_both(self, invocations: int) -> Macros:
        m, n, k = self.tile
        a = self._staged(m, k // (16 if self.quantized else 8), invocations)
        return self._workgroup(invocations, a + self._staged(n, k // 8, invocations))

    def _staged(self, lines: int, pieces: int, invocations: int) -> int:
        """The shared bytes of one operand. Each iteration of the copy takes whole lines."""
        _share_evenly(invocations % pieces, lines * pieces % invocations)
        return lines * (self.tile[2] // 8 + 1) * CHUNK_BYTES

    def _scales(self, invocations: int) -> int:
        _share_evenly(invocations % self.tile[0], 8 * self.tile[0] % invocations)
        return self.tile[0] * 8 * 8

    def _workgroup(self, invocations: int, shared_bytes: int, halves: int = 1) -> Macros:
        if invocations > self.device.max_invocations:
            raise _UnfitError("the tiling exceeds the device's maxComputeWorkGroupInvocations")
        if shared_bytes > self.device.max_shared_bytes:
            raise _UnfitError("the tiling exceeds the device's maxComputeSharedMemorySize")
        if halves * self.tile[0] * self.tile[1] > MAX_SUMS_EACH * invocations:
            raise _UnfitError(f"the tiling would give an invocation over {MAX_SUMS_EACH} sums")
        return {"INVOCATIONS": invocations}

    def _job(self, path: PathName, variant: str, shader: Shader, tile: tuple[int, int]) -> Job:
        return Job(
            path=path,
            variant=variant,
            shader=shader,
            push=tuple(self.parameters),
            groups=groups_over(self.parameters[0], self.parameters[1], tile),
            tile=tile,
            full_subgroups=path == PathName.HARDWARE,
        )


def _share_evenly(*remainders: int) -> None:
    if any(remainders):
        raise _UnfitError("the tile does not divide evenly among the workgroup's invocations")


def _named(prefix: str, sizes: Sequence[int]) -> Macros:
    return {f"{prefix}_{axis}": size for axis, size in zip("MNK", sizes, strict=False)}
