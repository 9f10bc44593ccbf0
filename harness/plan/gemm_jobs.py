"""The GEMM shaders as jobs, for dense and quantized operands alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness import capabilities
from harness.capabilities import DeviceInfo, Shape
from harness.components import COMPONENTS, Component
from harness.plan.buffers import Placement
from harness.plan.jobs import Job, Missing, Nested, Origin, Shader, groups_over, initializer, words
from harness.verdict import PathName

Tile = tuple[int, int, int]
PLAIN_TILE = (8, 8)  # the workgroup of simple.comp and tiled.comp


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
    addresses: tuple[int, ...] = ()

    def control(self) -> Job:
        return self._job(PathName.SOFTWARE, "", self._shader("gemm/simple.comp"), PLAIN_TILE)

    def plain(self) -> list[Job]:
        """The two ordinary kernels, each the other's witness."""
        simple = self._shader("gemm/simple.comp", constant=self.constant)
        tiled = self._under_test("gemm/tiled.comp")
        return [
            self._job(PathName.SOFTWARE, "simple", simple, PLAIN_TILE),
            self._job(
                PathName.SOFTWARE, "authored" if self.authored else "tiled", tiled, PLAIN_TILE
            ),
        ]

    def khr(self, tile: Tile | None) -> Sequence[Job | Missing]:
        """One job for each advertised shape, or for the one asked for."""
        if reason := self.device.lacks(*capabilities.KHR):
            return [Missing(PathName.HARDWARE, reason)]
        shader = self._under_test("gemm/khr.comp")
        jobs = [
            self._matrix_job(PathName.HARDWARE, "x".join(map(str, size)), shader, shape, size)
            for size, shape in self._fixed_shapes().items()
            if tile in (None, size)
        ]
        return jobs or [self._unadvertised(tile, "subgroup")]

    def per_element(self) -> Sequence[Job | Missing]:
        if reason := self.device.lacks(*capabilities.PER_ELEMENT):
            return [Missing(PathName.PER_ELEMENT, reason)]
        if not (shapes := self._fixed_shapes()):
            return []
        size, shader = max(shapes), self._shader("gemm/khr.comp")
        return [self._matrix_job(PathName.PER_ELEMENT, "", shader, shapes[size], size)]

    def nv2(self, tile: Tile, features: Sequence[str]) -> Sequence[Job | Missing]:
        """One job for each workgroup size that the device offers for this tile."""
        if reason := self.device.lacks(*features, *capabilities.WORKGROUP_SCOPE):
            return [Missing(PathName.HARDWARE, reason)]
        m, n, k = tile
        overhang = any(
            size % unit for size, unit in zip((*self.c.shape, self.k), tile, strict=True)
        )
        shader = self._under_test("gemm/nv2.comp", CLAMP=int(overhang))
        shapes = {
            shape.invocations: shape
            for shape in self.device.multiplies(
                self.element.name, self.accumulator.name, "workgroup"
            )
            if self.device.allows(shape, "a", shape.a, m, k)
            and self.device.allows(shape, "b", shape.b, k, n)
        }
        jobs = [
            self._matrix_job(PathName.HARDWARE, f"{size} invocations", shader, shape, tile)
            for size, shape in sorted(shapes.items())
        ]
        return jobs or [self._unadvertised(tile, "workgroup")]

    def origin(self, row: int, column: int) -> Origin:
        return {"index": row * self.c.pitch + column}

    def _fixed_shapes(self) -> dict[Tile, Shape]:
        shapes = self.device.multiplies(self.element.name, self.accumulator.name, "subgroup")
        return {(shape.m, shape.n, shape.k): shape for shape in shapes if not shape.flexible}

    def _unadvertised(self, tile: Tile | None, scope: str) -> Missing:
        size = "x".join(map(str, tile)) + " " if tile else ""
        types = f"{self.element.name} to {self.accumulator.name}"
        return Missing(PathName.HARDWARE, f"no {size}{types} shape is advertised at {scope} scope")

    def _under_test(self, file: str, **defines: object) -> Shader:
        return self._shader(self.authored or file, constant=self.constant, **defines)

    def _shader(self, file: str, constant: object = False, **defines: object) -> Shader:
        defines |= self.element.defines() | {
            "ACCUMULATOR": self.accumulator.glsl,
            "SUM": COMPONENTS[self.element.widened].glsl,
            "CONSTANT_PARAMETERS": initializer(self.parameters) if constant else None,
        }
        return Shader.of(file, {**defines, **self.defines}, **self.includes)

    def _matrix_job(
        self, path: PathName, variant: str, shader: Shader, shape: Shape, tile: Tile
    ) -> Job:
        return self._job(
            path, variant, shader, tile[:2], (self.device.workgroup_size(shape), *tile)
        )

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
            groups=groups_over(rows, columns, tile),
            tile=tile,
            constants=constants,
            addresses=self.addresses,
            full_subgroups=bool(constants),
        )
