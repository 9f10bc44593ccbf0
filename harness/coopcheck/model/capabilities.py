"""What a device says it can do, and which matrix types follow from that."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from coopcheck.model.needs import EXTENSIONS_OF

Use = Literal["a", "b", "accumulator"]
Scope = Literal["subgroup", "workgroup"]

INTERPRETER = "interpreter"

KHR = ("cooperativeMatrix",)
TENSOR_LOADS = (*KHR, "cooperativeMatrixTensorAddressing")
BLOCK_LOADS = (*TENSOR_LOADS, "cooperativeMatrixBlockLoads")
VECTOR_DECODE = (*BLOCK_LOADS, "cooperativeMatrixDecodeVector")
WORKGROUP_SCOPE = ("cooperativeMatrixWorkgroupScope",)
PER_ELEMENT = (*KHR, "cooperativeMatrixPerElementOperations")


class Shape(Struct, frozen=True):
    """One advertised multiply-add. A flexible one allows any multiple of m, n and k."""

    m: int
    n: int
    k: int
    a: str
    b: str
    c: str
    result: str
    saturating: bool
    scope: str
    flexible: bool = False
    invocations: int = 0  # the workgroup size that an entry at workgroup scope demands

    def __str__(self) -> str:
        return " ".join(self.columns())

    def columns(self) -> tuple[str, str, str]:
        return (
            f"{'multiples of ' if self.flexible else ''}{self.m}x{self.n}x{self.k}",
            f"{self.a} * {self.b} + {self.c} -> {self.result}"
            + (", saturating" if self.saturating else ""),
            f"{self.scope} of {self.invocations}" if self.invocations else self.scope,
        )

    def operand(self, use: Use) -> tuple[str, int, int]:
        """The component type, rows and columns of one of its matrices."""
        return {
            "a": (self.a, self.m, self.k),
            "b": (self.b, self.k, self.n),
            "accumulator": (self.c, self.m, self.n),
        }[use]


class DeviceInfo(Struct, frozen=True):
    """Below Vulkan 1.3 only the first three fields are known."""

    name: str
    type: str
    api_version: tuple[int, int, int]
    driver: str = ""
    driver_info: str = ""
    driver_version: str = ""
    features: dict[str, bool] = {}
    shapes: tuple[Shape, ...] = ()
    subgroup_size: int = 0
    can_require_subgroup_size: bool = False
    max_buffer_bytes: int = 0
    max_groups: tuple[int, int, int] = (0, 0, 0)
    max_flexible_dimension: int = 0
    subgroup_sizes: tuple[int, ...] = ()  # those that a pipeline may require
    max_shared_bytes: int = 0
    reserved_shared_bytes: int = 0  # taken from that by matrices at workgroup scope
    max_invocations: int = 0
    max_push_bytes: int = 0
    has_timestamps: bool = False
    # Files of release 0.2.0 have none of these three, and only some of the features.
    extensions: tuple[str, ...] = ()  # those that a compute shader can need
    properties: tuple[str, ...] = ()  # subgroup operations and float controls
    limits: dict[str, int] = {}  # the others, by their names in the specification

    @property
    def usable(self) -> bool:
        return self.api_version >= (1, 3, 0)

    @property
    def is_interpreted(self) -> bool:
        """Whether this is the interpreter, alone or standing in for a device."""
        return self.driver == INTERPRETER

    @property
    def is_gpu(self) -> bool:
        return self.type != "Cpu"

    def lacks(self, *features: str) -> str | None:
        missing = [name for name in features if not self.features.get(name)]
        return f"the device lacks {', '.join(missing)}" if missing else None

    def offers(self, name: str) -> bool:
        """A feature, an extension or a property."""
        return self.features.get(name, name in self.extensions or name in self.properties)

    def unmet(self, needs: Iterable[Sequence[str]]) -> str | None:
        """Each need lists alternatives. What an old file does not mention is taken as met."""
        known = (need for need in needs if self.limits or need[0] in self.features)
        missing = [need for need in known if not any(map(self.offers, need))]
        # Where a feature is missing, its extension need not be named too.
        implied = {e for need in missing for name in need for e in EXTENSIONS_OF.get(name, ())}
        named = (" or ".join(need) for need in missing if implied.isdisjoint(need))
        return f"the device lacks {', '.join(dict.fromkeys(named))}" if missing else None

    @property
    def offered_subgroups(self) -> list[int]:
        """The usual size first."""
        others = self.subgroup_sizes if self.can_require_subgroup_size else ()
        return list(dict.fromkeys([self.subgroup_size, *others]))

    def multiplies(
        self, element: str, accumulator: str, scope: Scope, b: str = "", saturating: bool = False
    ) -> list[Shape]:
        wanted = (element, b or element, accumulator, accumulator, scope, saturating)
        return [
            s for s in self.shapes if (s.a, s.b, s.c, s.result, s.scope, s.saturating) == wanted
        ]

    def allows(self, shape: Shape, use: Use, component: str, rows: int, columns: int) -> bool:
        """Whether this entry makes such a matrix type legal."""
        advertised, row_unit, column_unit = shape.operand(use)
        if advertised != component:
            return False
        if not shape.flexible:
            return (rows, columns) == (row_unit, column_unit)
        fits = max(rows, columns) <= self.max_flexible_dimension
        return fits and rows % row_unit == 0 and columns % column_unit == 0

    def allows_tile(self, shape: Shape, tile: tuple[int, int, int]) -> bool:
        m, n, k = tile
        return self.allows(shape, "a", shape.a, m, k) and self.allows(shape, "b", shape.b, k, n)

    def workgroup_sizes(
        self, component: str, size: tuple[int, int], use: Use, scope: Scope
    ) -> list[int]:
        """Lists the workgroup sizes at which this matrix type is legal."""
        shapes = (
            s for s in self.shapes if s.scope == scope and self.allows(s, use, component, *size)
        )
        return [self.workgroup_size(shape) for shape in shapes]

    def workgroup_size(self, shape: Shape) -> int:
        return shape.invocations or self.subgroup_size
