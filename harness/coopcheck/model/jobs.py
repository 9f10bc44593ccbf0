"""The shaders that a case runs, and the plan that holds them together with their data.

A kind turns a case into a `Plan`. The plan has the input buffers, the outputs with their expected
values, and a `Job` for each shader that should compute them. Where the device cannot run a shader,
a `Missing` takes its place. The plan's functions let a kind explain a failure, or add further
plans, so that the code that runs a plan need not know the kind.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import force_setattr

from coopcheck.model.buffers import POISON, Output, Source
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding
from coopcheck.model.meaning import Meaning
from coopcheck.model.outcome import Outcome
from coopcheck.model.verdict import PathName

Pairs = tuple[tuple[str, str], ...]
Origin = dict[str, int | list[int] | str]
Nested = int | Sequence["Nested"]


class Shader(Struct, frozen=True):
    """A source or SPIR-V file: one of shaders/, or else given by its whole path."""

    file: str
    defines: Pairs = ()
    includes: Pairs = ()  # the file that each of these #include names stands for
    folders: tuple[str, ...] = ()  # searched for the other #include names
    optimised: bool = False
    debug: bool = False  # with line information
    authored: bool | None = None  # the user's, not ours
    entry: str | None = None  # HLSL and WGSL are compiled for one entry point

    def __post_init__(self) -> None:
        if self.authored is None:  # our own shaders are named relative to shaders/
            force_setattr(self, "authored", Path(self.file).is_absolute())

    @property
    def is_binary(self) -> bool:
        return self.file.lower().endswith(".spv")

    @property
    def is_glsl(self) -> bool:
        """GLSL files have many endings, so any file that is not in another language counts."""
        return not self.file.lower().endswith((".spv", ".hlsl", ".slang", ".wgsl"))

    @classmethod
    def of(cls, file: str, defines: Mapping[str, object], **includes: str) -> "Shader":
        """In `defines`, True defines a flag, and False or None leaves the name undefined."""
        given = {n: v for n, v in defines.items() if v is not None and v is not False}
        pairs = ((name, "1" if value is True else str(value)) for name, value in given.items())
        return cls(file, tuple(sorted(pairs)), tuple(includes.items()))


class Job(Struct, frozen=True, kw_only=True):
    path: PathName
    variant: str = ""  # tells apart the jobs of one path
    shader: Shader
    push: tuple[int, ...]
    groups: tuple[int, int, int]
    tile: tuple[int, int]  # the part of the output that one workgroup writes
    constants: tuple[int, ...] = ()  # specialization constants 0, 1, ...
    addresses: tuple[int, ...] = ()  # bindings whose device addresses follow the push constants
    full_subgroups: bool = False
    subgroup_size: int = 0  # 0 is the device's usual one
    robust: bool = False
    constant_ids: tuple[int, ...] = ()  # in place of 0, 1, ...
    bindings: tuple[int, ...] = ()  # which of the plan's buffers each has, or -1; default 0, 1, ...
    has_wrong_parameter: bool = (
        False  # one of our shaders, given a wrong parameter that the case states
    )
    includes_users_code: bool = False  # one of our shaders, around code of the user's
    # A `shader` case or a capture gives the complete dispatch, which replaces the fields above.
    whole_dispatch: Dispatch | None = None

    @property
    def is_authors(self) -> bool:
        return self.has_wrong_parameter or bool(self.shader.authored)

    @property
    def has_users_code(self) -> bool:
        return self.includes_users_code or bool(self.shader.authored)

    @property
    def label(self) -> str:
        return f"{self.path} {self.variant}".strip()


class Missing(Struct, frozen=True):
    """A path that the case calls for and this device cannot run."""

    path: PathName
    reason: str


class Observation(Struct, frozen=True):
    """The buffers of one run of a job, from which a mistake can be replayed."""

    buffers: tuple[bytes, ...]  # as they went in
    output: bytes


class Cause(Struct, frozen=True):
    """A mistake that reproduces a wrong output."""

    name: str  # the same at every size
    text: str
    fix: str = ""
    is_replayed: bool = True  # or else it was seen in how the interpreter made one element


@dataclass(frozen=True)
class Recording:
    """What a dispatch did inside its application."""

    device: DeviceInfo
    outcome: Outcome | None  # None if it never ended
    digest: str = ""  # a hash that covers all its inputs


@dataclass(frozen=True)
class Plan:
    inputs: Sequence[Source]  # bindings 0, 1, ...; the output follows them
    output: Output
    jobs: Sequence[Job | Missing]
    origin: Callable[[int, int], Origin]  # the block and index behind an output element
    k_tile: int | None = None  # where the output's columns are K: count mismatches by this width
    watch: Sequence[tuple[int, int]] = ()  # elements to report even if they are right
    # What the output would be under each of some mistakes. Called only after a failure.
    suspects: Callable[[], Iterable[tuple[str, Output]]] = tuple
    # Finds the mistake behind a job's outputs with poison, and with zeros, as padding.
    explain: Callable[[Job, Sequence[Observation]], Cause | None] | None = None
    excuse: str | None = None  # why a disagreement here cannot be held against the driver
    before: Sequence["Plan"] = ()  # these must agree first
    # What to check next, given each job's output by its label.
    then: Callable[[Mapping[str, bytes]], Iterable["Plan"]] | None = None
    # The next shader of the case, given the whole buffer of each output by its name.
    next_pass: Callable[[Mapping[str, bytes]], "Plan"] | None = None
    further_outputs: Sequence[Output] = ()
    recording: Recording | None = None
    meaning: Meaning | None = None
    findings: Sequence[Finding] = ()  # that were known before anything ran
    # The interpreter runs only if the device gets something wrong. This is for further data
    # through a shader that an earlier plan of the case has already given to the interpreter.
    is_screening: bool = False
    # Finds the fields of a quantized block behind the failure of the jobs with these labels.
    diagnose: Callable[[Sequence[str]], Diagnosis | None] | None = None
    # Moves a finding from one of our wrapper shaders to the line of the user's that causes it.
    place_findings: Callable[[Finding], Finding] | None = None

    @property
    def outputs(self) -> tuple[Output, ...]:
        return self.output, *self.further_outputs

    def buffers(self, padding: int = POISON) -> tuple[bytes, ...]:
        following = (each.contents() for each in self.outputs if each.buffer is None)
        return *(each.contents(padding) for each in self.inputs), *following


class Executor(Protocol):
    """A device with a compiler."""

    info: DeviceInfo

    def compile(self, shader: Shader) -> bytes: ...

    def run(self, dispatch: Dispatch, label: str) -> bytes:
        """The buffers of `dispatch.returned`, joined."""

    def run_afresh(self, dispatch: Dispatch, label: str) -> bytes:
        """Like `run`, but on a new logical device that has run nothing before."""


def groups_over(
    rows: int, columns: int, tile: tuple[int, int], count: int = 1
) -> tuple[int, int, int]:
    return -(-columns // tile[1]), -(-rows // tile[0]), count


def words(values: Sequence[Nested]) -> tuple[int, ...]:
    """A GLSL struct of 32-bit members, flattened as it lies in memory."""
    flat: list[int] = []
    for value in values:
        flat += (value % 2**32,) if isinstance(value, int) else words(value)
    return tuple(flat)


def initializer(values: Nested) -> str:
    """The same struct as GLSL source."""
    if isinstance(values, int):
        return f"{values % 2**32}u"
    return "{" + ", ".join(map(initializer, values)) + "}"
