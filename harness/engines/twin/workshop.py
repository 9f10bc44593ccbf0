"""What the passes that make a twin share: the module, the GLSL library, and the numbered sites."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod

from harness.engines.engine import RefusalError as RefusalError
from harness.engines.twin import record
from harness.model.jobs import Shader
from harness.spirv.builder import Builder
from harness.spirv.interface import Moves
from harness.spirv.link import link
from harness.spirv.matrices import MATRIX, Matrix, matrix_of
from harness.spirv.module import Instruction, Module, Place
from harness.spirv.types import pointee, scalar_sizes, size_of

MAX_LENGTH = 1024  # of a matrix in one invocation


@dataclass(frozen=True)
class Settings:
    buffers: int  # the twin's record and scratch buffers follow them
    push_bytes: int  # the addresses of the buffers and of the record follow them
    device_subgroup: int
    subgroup: int  # as the shader is to see it
    moved: Moves = ()
    in_lock_step: bool = False  # a subgroup is one vector, as on lavapipe
    otherwise: bool = False  # make other choices wherever a driver is free to
    watches_shared: bool = False


@dataclass(frozen=True)
class Site:
    """An instruction that the sanitizer can name."""

    instruction: Instruction
    subject: str = ""  # the array that an ordinary access indexes; none for a buffer reference
    binding: int | None = None
    alignment: int = 0
    is_race: bool = False


class Workshop(Builder):
    def __init__(
        self,
        module: Module,
        settings: Settings,
        size: tuple[int, ...],
        library: Callable[[Shader], Module],
    ) -> None:
        super().__init__(module)
        self.settings, self.invocations = settings, prod(size)
        self.u64 = self.integers(64)
        self.sites = [Site(Instruction("", place=Place("")))]  # 0 stands for none
        self.scratch_words = 0  # for each team
        types = (each.result for each in module.declarations if each.op == MATRIX)
        self.matrices = {id: matrix_of(module, id) for id in types}
        splits = {self.invocations // self.lanes(each) for each in self.matrices.values()}
        self.teams = 1 + max(splits - {1}, default=0)  # the whole workgroup, and its subgroups
        self.shared_cells: dict[str, tuple[int, int]] = {}  # a variable's first, and their bytes
        self.cell_count = 0
        self._library = library
        self._linked: dict[object, dict[str, str]] = {}
        self._defines = record.DEFINES | {
            "BUFFERS": settings.buffers,
            "OTHERWISE": settings.otherwise,
            "VULKAN_MEMORY_MODEL": module.in_preamble("OpMemoryModel")[0].args[1] == "Vulkan",
        }

    def functions(self, file: str, defines: Mapping[str, object], **hooks: str) -> dict[str, str]:
        """Those of shaders/twin/FILE.comp, by name."""
        shader = Shader.of(f"twin/{file}.comp", {**self._defines, **defines})
        if (key := (shader, *hooks.items())) not in self._linked:
            self._linked[key] = link(self, self._library(shader), hooks)
        return self._linked[key]

    def watch_shared(self, variable: str) -> None:
        type = pointee(self.module, variable)
        if not self.module.annotations.get(type):  # blocks alias each other
            cell_bytes = min(scalar_sizes(self.module, type))
            self.shared_cells[variable] = self.cell_count, cell_bytes
            self.cell_count += size_of(self.module, type) // cell_bytes

    def site(self, site: Site) -> str:
        self.sites.append(site)
        return self.constant(len(self.sites) - 1)

    def lanes(self, matrix: Matrix) -> int:
        is_whole = matrix.scope == "workgroup" or self.invocations <= self.settings.subgroup
        return self.invocations if is_whole else self.settings.device_subgroup

    def length(self, matrix: Matrix) -> int:
        length = -(-matrix.rows * matrix.columns // self.lanes(matrix))
        if length > MAX_LENGTH:
            raise RefusalError(
                f"{self.module.file}: a {matrix} puts {length:,} elements in each of "
                f"{self.lanes(matrix)} invocations; the twin's limit is {MAX_LENGTH:,}"
            )
        return length

    def team(self, matrix: Matrix, scratch_words: int = 0) -> dict[str, object]:
        """The defines of team.glsl."""
        lanes = self.lanes(matrix)
        if self.invocations % lanes:
            raise RefusalError(
                f"{self.module.file}: {self.invocations} invocations are no whole number of "
                f"subgroups of {lanes}"
            )
        is_split = lanes < self.invocations
        self.scratch_words = max(self.scratch_words, scratch_words)
        copies = self.settings.subgroup // lanes if is_split else 1
        return {"LANES": lanes, "TEAMS": self.teams, "BY_SUBGROUP": is_split, "COPIES": copies}
