"""Chooses the shaders that compute a `gemm` case, and says why others cannot run it.

Each case gets a control, which is a plain shader of ours, and the kernels under test. These are the
user's own, or ours for the KHR or the NV2 extension. The way in which the operands are stored
decides the shaders' macros, and may rule out a kernel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from coopcheck.base.expression import Number
from coopcheck.cases.jobs.gemm_jobs import PLAIN_TILE, GemmJobs, Tile
from coopcheck.cases.jobs.interface import Interface, as_word
from coopcheck.model import capabilities
from coopcheck.model.buffers import Placement
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.jobs import Job, Missing, Nested
from coopcheck.model.verdict import PathName
from coopcheck.numerics.arithmetic import Arithmetic
from coopcheck.numerics.operand import Operand

NV2_TILE = (64, 64, 32)
SMALL_NV2_TILE = (32, 32, 32)  # each mix of storages is a pipeline, and this one compiles faster
LACKING_ON_MANY_DEVICES = ("bf16", "e4m3", "e5m2")


@dataclass(frozen=True, kw_only=True)
class Kernels:
    a: Operand
    b: Operand
    c: Operand
    arithmetic: Arithmetic
    index_files: Sequence[str | None]
    interface: Interface | None
    # As the case's keys of these names say.
    kernel: str
    tile: Tile | None
    loop: str | None
    load: str | None
    parameters: str
    shader: str | None
    subgroup_size: int | None
    invocations: int | None
    robust: bool
    optimised: bool

    def jobs(self, device: DeviceInfo) -> list[Job | Missing]:
        if self.c.is_bytewise:
            return [Missing(PathName.SOFTWARE, self._odd_pitch(self.c, "no shader stores to"))]
        gemm = self._gemm(device)
        tested: Sequence[Job | Missing]
        if self.interface:
            control, tested = gemm.control(), list(self._authored(self.interface, gemm))
        elif self.kernel == "plain":
            control, plain = gemm.loop(self.loop) if self.loop else gemm.plain()
            tested = [plain]
        else:
            control, tested = gemm.control(), [self._reachable(job) for job in self._hardware(gemm)]
        return [control, *(self._as_asked(job) for job in tested)]

    def own_job(self, interface: Interface, tile: Tile, subgroup: int, **rest: object) -> Job:
        names: dict[str, Number] = {"m": self.c.rows, "n": self.c.columns, "k": self.a.columns}
        names |= dict(zip(("tile_m", "tile_n", "tile_k"), tile, strict=True))
        names |= dict(zip(("alpha", "beta"), self._factors, strict=True))
        names |= {"batch": self.c.batches, "subgroup_size": subgroup}
        for operand in (self.a, self.b, self.c):
            names |= {
                f"{operand.name.lower()}_{key}": n for key, n in _layout_values(operand).items()
            }
        types = {"element": self.a.component.glsl, "accumulator": self.c.component.glsl}
        return interface.job(names, types, tile=tile[:2], **rest)

    def _authored(self, interface: Interface, gemm: GemmJobs) -> Iterator[Job | Missing]:
        device, size = gemm.device, self.subgroup_size or gemm.device.subgroup_size
        path = PathName.SOFTWARE if self.kernel == "plain" else PathName.HARDWARE
        tiles = [self.tile or (*PLAIN_TILE, 1)]
        if path == PathName.HARDWARE:
            # Our own kernel's jobs tell which features and shapes the device has for these types.
            ours = self._hardware(gemm)
            yield from (job for job in ours if isinstance(job, Missing))
            offered = [job.constants[1:] for job in ours if isinstance(job, Job)]
            tiles = [(m, n, k) for m, n, k in dict.fromkeys(offered)]
            tiles = tiles if interface.mentions("tile_m", "tile_n", "tile_k") else tiles[:1]
        for tile in tiles:
            variant = f"authored {'x'.join(map(str, tile))}" if len(tiles) > 1 else "authored"
            is_pinned = path == PathName.HARDWARE and device.can_require_subgroup_size
            required = size if is_pinned or self.subgroup_size else 0
            yield self.own_job(
                interface, tile, size, path=path, variant=variant, subgroup_size=required
            )

    def _hardware(self, gemm: GemmJobs) -> Sequence[Job | Missing]:
        if self.kernel == "khr":
            return gemm.khr(self.tile)
        usual = SMALL_NV2_TILE if self.needs_any_storage else NV2_TILE
        return gemm.nv2(self.tile or usual, capabilities.TENSOR_LOADS)

    def _as_asked(self, job: Job | Missing) -> Job | Missing:
        if isinstance(job, Missing):
            return job
        return replace(
            job, robust=self.robust, shader=replace(job.shader, optimised=self.optimised)
        )

    def _reachable(self, job: Job | Missing) -> Job | Missing:
        if isinstance(job, Missing):
            return job
        tm, tn, tk = job.constants[1:]
        for operand, tile in ((self.a, (tm, tk)), (self.b, (tk, tn)), (self.c, (tm, tn))):
            if operand.is_bytewise:
                return Missing(job.path, self._odd_pitch(operand, "no matrix load can express"))
            if self.load == "storage" and (reason := self._needs_staging(operand, tile)):
                return Missing(job.path, f"{operand.name} cannot be used in place: {reason}")
        return job

    def _needs_staging(self, operand: Operand, tile: tuple[int, int]) -> str | None:
        if operand.index:
            return "matrix loads and stores take no index function"
        if self.kernel == "nv2":
            return None
        itemsize = operand.unit
        unit = min(16, itemsize * tile[0 if operand.by_columns else 1])
        if operand.step > 1:
            return "coopMatLoad needs the elements of a line side by side"
        if operand.rows % tile[0] or operand.columns % tile[1]:
            return "coopMatLoad cannot clamp a partial tile"
        if any(n * itemsize % unit for n in (operand.pitch, *_starts(operand))):
            return f"coopMatLoad needs a start and a pitch in multiples of {unit} bytes"
        return None

    def _odd_pitch(self, operand: Operand, who: str) -> str:
        return f"{who} a pitch of {operand.name} that is not a whole number of elements"

    @property
    def _factors(self) -> tuple[Number, Number]:
        kind = float if self.c.component.is_float else int
        return kind(self.arithmetic.alpha), kind(self.arithmetic.beta)

    @property
    def needs_any_storage(self) -> bool:
        """Whether the general shaders are needed, because the simple row-major ones will not do."""
        if self._factors != (1, 0) or self.load == "shared":
            return True
        return not all(
            (x.batches, x.parts, x.step, x.by_columns, x.index) == (1, 1, 1, False, None)
            and x.pitch >= x.columns
            and x.offset * x.unit % 16 == 0
            for x in (self.a, self.b, self.c)
        )

    def _gemm(self, device: DeviceInfo) -> GemmJobs:
        a, b, c = operands = (self.a, self.b, self.c)
        values: list[Nested] = [c.rows, c.columns, a.columns]
        values += chain(*((x.offset, x.pitch) for x in operands))
        files = list(dict.fromkeys(filter(None, self.index_files)))
        defines: dict[str, object] = {"LOAD_SHARED": self.load == "shared"}
        if self.needs_any_storage:
            values += chain(
                *((int(x.by_columns), x.step, x.batch_stride, x.plane) for x in operands)
            )
            values += map(as_word, self._factors)
            from_bits = "uintBitsToFloat" if c.component.is_float else "SUM"
            defines |= {
                "ANY_STORAGE": True,
                "SUM_FROM_BITS": from_bits,
                "INDEX_FILES": len(files) or None,
            }
        for operand, file in zip(operands, self.index_files, strict=True):
            defines[f"{operand.name}_INDEX"] = file and f"authored_index_{files.index(file) + 1}"
        return GemmJobs(
            device=device,
            k=a.columns,
            c=Placement((c.rows, c.columns), (c.pitch, 1), c.offset, c.size),
            element=a.component,
            b_element=None if b.component == a.component else b.component,
            accumulator=c.component,
            parameters=values,
            constant=self.parameters == "constant",
            authored=self.shader,
            defines=defines,
            includes={f"index_file_{number}": file for number, file in enumerate(files, 1)},
            includes_users_code=bool(files),
            batches=c.batches,
            parts=c.parts,
            saturating=self.arithmetic.saturate,
            software_defines=self._by_bytes(),
            nv2_defines=self._tensor_forms() if self.needs_any_storage else {},
            subgroup_size=self.subgroup_size,
            invocations=self.invocations,
        )

    def _tensor_forms(self) -> dict[str, object]:
        """Chooses how each operand is loaded.

        A shader that chose at run time would take a driver a minute to compile.
        """
        forms = {f"{x.name}_FORM": _tensor_form(x) for x in (self.a, self.b, self.c)}
        return {**forms, "NO_BETA": not self.arithmetic.beta}

    def _by_bytes(self) -> dict[str, object]:
        inputs = (self.a, self.b)
        if not any(x.is_bytewise or x.component.name in LACKING_ON_MANY_DEVICES for x in inputs):
            return {}
        units = {f"{x.name}_UNIT": x.unit for x in inputs}
        wideners = {f"{x.name}_WIDEN": f"widen_{x.component.name}" for x in inputs}
        return {"RAW_OPERANDS": True, **units, **wideners}


def _starts(x: Operand) -> tuple[int, int, int]:
    """Each matrix of a batch, and each of its parts, starts at a sum of multiples of these."""
    return x.offset, x.plane, x.batch_stride if x.batches > 1 else 0


def _tensor_form(x: Operand) -> str:
    """Uses a view where a layout will not do: its strides overlap, or its base is misaligned."""
    if x.step > 1 or x.pitch < x.line_length or any(n * x.unit % 16 for n in _starts(x)):
        return "by_view"
    return "by_transposed_layout" if x.by_columns else "by_layout"


def _layout_values(operand: Operand) -> dict[str, int]:
    """The values that a user's kernel can be passed, in whole numbers and in bytes."""
    distances = {
        name: getattr(operand, name) for name in ("offset", "pitch", "batch_stride", "plane")
    }
    values = {f"{name}_bytes": n * operand.unit for name, n in distances.items()}
    values |= {name: n // operand.step for name, n in distances.items() if not operand.is_bytewise}
    return values | {"by_columns": int(operand.by_columns)}
