"""The interface of a kind of case, and the parameter types and size limits that kinds share."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import fields
from numpy.random import RandomState

from coopcheck.base.errors import ParameterError
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.jobs import Executor, Plan, Shader
from coopcheck.model.rules import RULES

MAX_SIDE = 2**16
# lavapipe 22 stops a shader's loops after 65,535 iterations in all, which would look like a fault.
MAX_K = 2**14
MAX_ELEMENTS = 2**26
MAX_MULTIPLICATIONS = 2**36

Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
Depth = Annotated[int, Meta(ge=1, le=MAX_K)]
TileSide = Annotated[int, Meta(ge=1, le=256)]
U32 = Annotated[int, Meta(ge=0, le=2**32 - 1)]
I32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
PerAxis = Annotated[tuple[U32, ...], Meta(min_length=1, max_length=16)]
SignedPerAxis = Annotated[tuple[I32, ...], Meta(min_length=1, max_length=16)]
Element = tuple[U32, U32]  # row, column
Texts = tuple[str, ...]
Expressions = tuple[int | float | str, ...]
Data = Literal["exact", "random"]
if TYPE_CHECKING:
    RuleName = str
else:
    RuleName = Literal[tuple(RULES)]


class Objection(Struct, frozen=True):
    """A mistake that the keys of a case show, so that nothing needs to be dispatched."""

    reason: str
    fix: tuple[str, ...] = ()
    is_legal: bool = False  # otherwise its behaviour would be undefined


class Kind(Struct, frozen=True, kw_only=True):
    """The type of a case. The fields of a subclass are the keys of its case files.

    A subclass implements `plan`, or `prepare` if it has to compile a shader first. It raises
    ParameterError for keys that do not fit together. A new key needs a default, because a case's
    data is seeded from the keys that differ from their defaults.
    """

    kind: ClassVar[str]
    file_keys: ClassVar[tuple[str, ...]] = ("shader",)
    folder_keys: ClassVar[tuple[str, ...]] = ()
    text_keys: ClassVar[tuple[str, ...]] = ()  # their letter case matters, as that of paths does
    family: ClassVar[str] = ""  # what its ids start with by default, if not the kind
    not_data: ClassVar[tuple[str, ...]] = ("shader", "probe_at")  # leave the inputs as they are
    same_data: ClassVar[tuple[str, ...]] = ()  # so do these, but a failure may be shrunk along them
    phrases: ClassVar[dict[tuple[str, object], str]] = {}  # a key's value in a sweep's rule

    parameters: Literal["runtime", "constant"] = "runtime"
    shader: str | None = None
    ignore: tuple[RuleName, ...] = ()  # rules that become notes

    def stated(self) -> dict[str, Any]:
        """Returns the keys without their defaults, so that a new key changes no existing case."""
        defaults = defaults_of(type(self))
        changed = (name for name, default in defaults.items() if getattr(self, name) != default)
        return {"kind": self.kind} | {name: getattr(self, name) for name in changed}

    def located(self, folder: Path) -> Self:
        """Resolves the paths inside the case's nested tables against the case file's folder."""
        return self

    @property
    def is_slow(self) -> bool:
        """Whether the case takes seconds, and so should be started early."""
        return False

    @property
    def is_heavy(self) -> bool:
        """Whether the case takes so much memory that no second such case should run beside it."""
        return False

    @property
    def deliberate(self) -> tuple[str, ...]:
        """Rules that the case breaks on purpose, and legally."""
        return ()

    @property
    def shader_names(self) -> tuple[str, ...]:
        """What the pattern of `--ignore RULE:PATTERN` is held against."""
        return (Path(self.shader).name,) if self.shader else ()

    @property
    def is_binary(self) -> bool:
        return Shader(self.shader or "").is_binary

    @property
    def may_lose_device(self) -> bool:
        """Whether the case is legal, but known to be dangerous on some driver."""
        return False

    def objection(self) -> Objection | None:
        """Why the case must not be dispatched, on any device."""
        return None

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        """Makes the data and the jobs. Only the jobs may depend on the device."""
        raise NotImplementedError

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        """Is called to get the plan. A kind that has to read its shader first overrides it."""
        return self.plan(rng, device.info)

    def probe(self, device: DeviceInfo, legal: bool) -> Plan | None:
        """Shows what a callback would see of a case with an objection, and reads no memory."""
        return None


@cache
def defaults_of(kind: type[Kind]) -> dict[str, Any]:
    return {field.name: field.default for field in fields(kind)}


def limit_elements(key: str, what: str, count: int) -> None:
    if count > MAX_ELEMENTS:
        raise ParameterError(key, f"{what} has {count:,} elements; the limit is {MAX_ELEMENTS:,}")


def limit_product(m: int, n: int, k: int, count: int = 1) -> None:
    limit_elements("m", "A", count * m * k)
    limit_elements("n", "B", count * k * n)
    limit_elements("m", "C", count * m * n)
    if (total := count * m * n * k) > MAX_MULTIPLICATIONS:
        what = "m * n * k, over all batches and parts," if count > 1 else "m * n * k"
        raise ParameterError("m", f"{what} is {total:,}; the limit is {MAX_MULTIPLICATIONS:,}")


def require_inside(key: str, element: tuple[int, int], shape: tuple[int, int]) -> None:
    if element[0] >= shape[0] or element[1] >= shape[1]:
        raise ParameterError(key, f"{element} is outside the {shape[0]}x{shape[1]} matrix")


def spelt(value: object) -> str:
    """A key's value as it stands in an id."""
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    if isinstance(value, dict):
        return "+".join(f"{key}={spelt(each)}" for key, each in value.items())
    return str(value).lower() if isinstance(value, bool) else str(value)
