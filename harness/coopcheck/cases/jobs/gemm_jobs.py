"""The GEMM shaders as jobs, for dense and quantized operands alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS, Component
from coopcheck.model import capabilities
from coopcheck.model.buffers import Placement
from coopcheck.model.capabilities import DeviceInfo, Scope, Shape
from coopcheck.model.jobs import (
    Job,
    Missing,
    Nested,
    Origin,
    Shader,
    groups_over,
    initializer,
    words,
)
from coopcheck.model.verdict import PathName

Tile = tuple[int, int, int]
PLAIN_TILE = (8, 8)  # the workgroup of simple.comp, tiled.comp and loop.comp


def parameters(
    m: int, n: int, k: int, a: tuple[int, int], b: tuple[int, int], c: Placement
) -> list[Nested]:
    """The members of shaders/gemm/parameters.glsl; `a` and `b` are (offset, pitch)."""
    return [m, n, k, *a, *b, c.offset, c.pitch]


@dataclass(frozen=True, kw_only=True)
class GemmJobs:
    device: DeviceInfo
    k: int
    c: Placement
    element: Component
    accumulator: Component
    parameters: Sequence[Nested]
    constant: bool  # compile the parameters into the shader under test
    authored: str | None  # the author's replacement for the shader under test
    defines: Mapping[str, object] = field(default_factory=dict)
    includes: Mapping[str, str] = field(default_factory=dict)
    includes_users_code: bool = False  # one of those is the user's
    addresses: tuple[int, ...] = ()
    b_element: Component | None = None  # where it is not A's
    batches: int = 1
    parts: int = 1
    saturating: bool = False
    software_defines: Mapping[str, object] = field(default_factory=dict)
    nv2_defines: Mapping[str, object] = field(default_factory=dict)
    subgroup_size: int | None = None  # by default, each on offer at subgroup scope
    invocations: int | None = None  # by default, each on offer at workgroup scope

    def control(self) -> Job:
        shader = self._shader("gemm/simple.comp", **self.software_defines)
        return self._job(PathName.SOFTWARE, "", shader, PLAIN_TILE)

    def plain(self) -> list[Job]:
        """The two ordinary kernels, each of which is the control for the other."""
        simple = self._shader("gemm/simple.comp", self.constant, **self.software_defines)
        tiled = self._under_test("gemm/tiled.comp", **self.software_defines)
        return [
            self._job(PathName.SOFTWARE, "simple", simple, PLAIN_TILE),
            self._job(
                PathName.SOFTWARE, "authored" if self.authored else "tiled", tiled, PLAIN_TILE
            ),
        ]

    def loop(self, form: str) -> list[Job]:
        """The control is the tiled kernel, since the simple one has the loop that is under test."""
        tiled = self._shader("gemm/tiled.comp", **self.software_defines)
        macro = {f"LOOP_{form.upper()}": f"{self.k}u" if form == "literal" else True}
        shader = self._under_test("gemm/loop.comp", **macro, **self.software_defines)
        job = self._job(
            PathName.SOFTWARE, "authored" if self.authored else "loop", shader, PLAIN_TILE
        )
        return [
            self._job(PathName.SOFTWARE, "tiled", tiled, PLAIN_TILE),
            replace(job, constants=(self.k,) if form == "specialized" else ()),
        ]

    def khr(self, tile: Tile | None) -> Sequence[Job | Missing]:
        """Makes a job for each advertised shape, or the one asked for, at each subgroup size."""
        if reason := self.device.lacks(*capabilities.KHR):
            return [Missing(PathName.HARDWARE, reason)]
        sizes = [size for size in self._fixed_shapes() if tile in (None, size)]
        if tile and not sizes and self._allowing(tile, "subgroup"):
            sizes = [tile]
        shader = self._under_test("gemm/khr.comp")
        jobs = [job for size in sizes for job in self._at_each_subgroup_size(shader, size)]
        return jobs or [self._unadvertised(tile, "subgroup")]

    def per_element(self) -> Sequence[Job | Missing]:
        if reason := self.device.lacks(*capabilities.PER_ELEMENT):
            return [Missing(PathName.PER_ELEMENT, reason)]
        if not (shapes := self._fixed_shapes()):
            return []
        shader, size = self._shader("gemm/khr.comp"), self.device.subgroup_size
        return [self._matrix_job(PathName.PER_ELEMENT, "", shader, size, max(shapes))]

    def nv2(self, tile: Tile, features: Sequence[str]) -> Sequence[Job | Missing]:
        """Makes a job for each workgroup size that the device offers for this tile."""
        if reason := self.device.lacks(*features, *capabilities.WORKGROUP_SCOPE):
            return [Missing(PathName.HARDWARE, reason)]
        overhang = any(
            size % unit for size, unit in zip((*self.c.shape, self.k), tile, strict=True)
        )
        is_general = bool(self.nv2_defines) and not self.constant  # one pipeline for all sizes
        clamp = int(overhang or is_general)
        shader = self._under_test("gemm/nv2.comp", CLAMP=clamp, **self.nv2_defines)
        offered = sorted({shape.invocations for shape in self._allowing(tile, "workgroup")})
        # Each mix of storages is a pipeline of its own, and the largest workgroup compiles fastest.
        if self.nv2_defines and not self.invocations:
            offered = offered[-1:]
        jobs = [
            self._matrix_job(PathName.HARDWARE, f"{size} invocations", shader, size, tile)
            for size in offered
            if self.invocations in (None, size)
        ]
        return jobs or [self._unadvertised(tile, "workgroup")]

    def origin(self, row: int, column: int) -> Origin:
        return {"index": row * self.c.pitch + column}

    def _at_each_subgroup_size(self, shader: Shader, tile: Tile) -> Iterator[Job | Missing]:
        usual = self.device.subgroup_size
        for size in [self.subgroup_size] if self.subgroup_size else self.device.offered_subgroups:
            if reason := self._khr_obstacle(tile):
                yield Missing(PathName.HARDWARE, reason)
                continue
            variant = "x".join(map(str, tile))
            if size != usual:
                variant += f" subgroup {size}"
            job = self._matrix_job(PathName.HARDWARE, variant, shader, size, tile)
            yield job if size == usual else replace(job, subgroup_size=size)

    def _khr_obstacle(self, tile: Tile) -> str | None:
        m, n, k = tile
        element, accumulator = self.element.dtype.itemsize, self.accumulator.dtype.itemsize
        if 0 < self.device.max_shared_bytes < (m + n) * k * element + m * n * accumulator:
            return f"staging a {m}x{n}x{k} tile exceeds the device's maxComputeSharedMemorySize"
        if any(line > 16 and line % 16 for line in (k * element, n * element)):
            return f"the lines of a {m}x{n}x{k} tile are not a multiple of 16 bytes"
        return None

    def _multiplies(self, scope: Scope) -> list[Shape]:
        b = (self.b_element or self.element).name
        names = (self.element.name, self.accumulator.name)
        return self.device.multiplies(*names, scope, b, self.saturating)

    def _allowing(self, tile: Tile, scope: Scope) -> list[Shape]:
        return [s for s in self._multiplies(scope) if self.device.allows_tile(s, tile)]

    def _fixed_shapes(self) -> list[Tile]:
        shapes = (shape for shape in self._multiplies("subgroup") if not shape.flexible)
        return list(dict.fromkeys((shape.m, shape.n, shape.k) for shape in shapes))

    def _unadvertised(self, tile: Tile | None, scope: str) -> Missing:
        size = "x".join(map(str, tile)) + " " if tile else ""
        other = f" * {self.b_element.name}" if self.b_element else ""
        types = f"{self.element.name}{other} to {self.accumulator.name}"
        if self.saturating:
            types = f"saturating {types}"
        where = f"{scope} scope"
        if self.invocations:
            where += f" with {self.invocations} invocations"
        return Missing(PathName.HARDWARE, f"no {size}{types} shape is advertised at {where}")

    def _under_test(self, file: str, **defines: object) -> Shader:
        shader = self._shader(self.authored or file, constant=self.constant, **defines)
        return replace(shader, authored=bool(self.authored))

    def _shader(self, file: str, constant: object = False, **defines: object) -> Shader:
        types = {self.element.name, (self.b_element or self.element).name}
        types = {self.accumulator.name, *(() if defines.get("RAW_OPERANDS") else types)}
        defines |= self.element.defines() | {
            "B_ELEMENT": self.b_element and self.b_element.glsl,
            "ACCUMULATOR": self.accumulator.glsl,
            "SUM": COMPONENTS[self.accumulator.widened].glsl,
            "ELEMENT_BYTES": self.element.dtype.itemsize,
            "ACCUMULATOR_BYTES": self.accumulator.dtype.itemsize,
            "USES_BF16": "bf16" in types,
            "USES_FP8": bool({"e4m3", "e5m2"} & types),
            "SATURATE": self.saturating,
            "COMPLEX_PARTS": self.parts == 2,
            "CONSTANT_PARAMETERS": initializer(self.parameters) if constant else None,
        }
        return Shader.of(file, {**defines, **self.defines}, **self.includes)

    def _matrix_job(
        self, path: PathName, variant: str, shader: Shader, invocations: int, tile: Tile
    ) -> Job:
        return self._job(path, variant, shader, tile[:2], (invocations, *tile))

    def _job(
        self,
        path: PathName,
        variant: str,
        shader: Shader,
        tile: tuple[int, int],
        constants: tuple[int, ...] = (),
    ) -> Job:
        rows, columns = self.c.shape
        return Job(
            path=path,
            variant=variant,
            shader=shader,
            push=words(self.parameters),
            groups=groups_over(rows, columns, tile, self.batches * self.parts),
            tile=tile,
            constants=constants,
            addresses=self.addresses,
            full_subgroups=bool(constants),
            includes_users_code=self.includes_users_code,
        )
