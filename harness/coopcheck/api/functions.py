"""The functions of the Python API: `check`, `run` and `load`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import ArrayLike

from coopcheck.api.arguments import as_case, converted, shader_file
from coopcheck.api.checked import Checked, Key
from coopcheck.api.device import TIMEOUT, OpenDevice
from coopcheck.base.errors import BadInputError, ParameterError
from coopcheck.cases.bindings.buffer import Buffer
from coopcheck.loading.cases import load_cases
from coopcheck.model.case import Case
from coopcheck.model.kind import U32
from coopcheck.model.options import CheckOptions, parse_ignore
from coopcheck.model.result import Run
from coopcheck.runner.execution import run_cases
from coopcheck.runner.runner import DEFAULT_WORKERS, Runner

StrPath = str | os.PathLike[str]
Workgroups = Literal["sample", "all"]
Subgroup = Literal[4, 8, 16, 32, 64, 128]
Seconds = Annotated[float, Meta(gt=0)]


def check(
    shader: StrPath | bytes,
    *,
    groups: int | Sequence[int] = (1,),
    buffers: Mapping[Any, ArrayLike | Mapping[str, Any] | Buffer] | None = None,
    expect: Mapping[Any, ArrayLike] | None = None,
    outputs: Mapping[Any, int | Sequence[int]] | Iterable[Key] = (),
    reference: StrPath | bytes | Mapping[str, Any] | None = None,
    earlier_passes: Sequence[StrPath | bytes | Mapping[str, Any]] = (),
    push: Mapping[str, Any] | Sequence[Any] | None = None,
    defines: Mapping[str, bool | int | float | str] | None = None,
    constants: Mapping[Any, bool | int | float] | None = None,
    include: StrPath | Sequence[StrPath] = (),
    entry: str | None = None,
    optimised: bool = False,
    robust: bool = False,
    subgroup_size: int | Sequence[int] | None = None,
    tolerance: float | None = None,
    ignore: str | Sequence[str] = (),
    workgroups: Workgroups = "all",
    device: str | int | None = None,
    as_device: StrPath | None = None,
    validate: bool = False,
    offline: bool = False,
    seed: int = 0,
    timeout: float = TIMEOUT,
) -> Checked:
    """Runs one dispatch on the interpreter and on a device, and says whose fault a wrong result is.

    A buffer's key is the name of its variable, block or member in the shader, its binding, or
    (set, binding). Raises BadInputError for what does not fit the shader or does not compile, and
    NothingTestedError if there is no such device. A crash or a hang of the driver is a verdict.

    Args:
        shader: A GLSL or SPIR-V file, GLSL text, or SPIR-V bytes.
        groups: The workgroups along each axis.
        buffers: What each starts with: an array, a table of a block's members, or a `Buffer`.
        expect: What outputs should hold. One that is in `buffers` too is changed in place.
        outputs: Further outputs with their shapes, for which the interpreter is the reference.
        reference: Another shader, whose values `outputs` must equal. As a dictionary it has the key
            "shader", and may have its own "groups", "push", "constants", "defines" and "entry".
        earlier_passes: Shaders that run first on the same buffers, each given as `reference` is.
        push: By name or in order. "&NAME" is a buffer's address.
        constants: Specialization constants, by name or id.
        subgroup_size: One that the shader needs, or several to interpret it at.
        tolerance: Relative. By default it follows from the types that the shader computes in.
        ignore: Rules whose findings become notes, each as RULE or RULE:PATTERN.
        workgroups: "sample" interprets only some of a large dispatch, for a `partial` verdict.
        device: Part of its name, its index, or "interpreter". By default a GPU, or else lavapipe.
        timeout: Seconds for one call into the driver.
    """
    file, is_several = shader_file(shader), isinstance(subgroup_size, Iterable)
    settings = {
        "shader": file,
        "groups": _several(groups),
        "push": push,
        "defines": defines or (),
        "constants": constants or (),
        "include": [Path(folder).absolute() for folder in _several(include)],
        "entry": entry,
        "optimised": optimised,
        "robust": robust,
        "subgroup_size": None if is_several else subgroup_size,
        "tolerance": tolerance,
        "reference_shader": None if reference is None else _other_shader(reference),
        "earlier_passes": list(map(_other_shader, earlier_passes)),
    }
    with _as_bad_input(f"{file.name}: "):
        parameters, keys = as_case(settings, buffers or {}, expect or {}, outputs)
        check_options = _check_options(subgroup_size if is_several else None, workgroups, ignore)
        seed, timeout = converted("seed", seed, U32), converted("timeout", timeout, Seconds)
    opened = OpenDevice.on(device, _text(as_device), validate, offline)
    found = opened.check(
        Case(f"ops/{file.stem}", parameters, source=file.name), seed, check_options, timeout
    )
    return replace(found, outputs={keys[str(name)]: each for name, each in found.outputs.items()})


def load(
    *paths: StrPath, match: str | Sequence[str] = (), suite: Literal["default", "full"] = "default"
) -> list[Case]:
    """The cases of these files, folders or captures; with none, the built-in suite.

    `match` keeps the ids that contain it, or one of them; * and ? are wildcards.
    """
    return load_cases([Path(path) for path in paths], _several(match), suite)


def run(
    cases: StrPath | Case | Iterable[StrPath | Case],
    *,
    subgroup_size: int | Sequence[int] | None = None,
    ignore: str | Sequence[str] = (),
    workgroups: Workgroups = "all",
    device: str | int | None = None,
    as_device: StrPath | None = None,
    validate: bool = False,
    offline: bool = False,
    seed: int = 0,
    timeout: float = TIMEOUT,
    workers: int = DEFAULT_WORKERS,
) -> Run:
    """Checks cases as `coopcheck run` does. `Run.findings` has the unexpected results."""
    chosen = [
        c for each in _several(cases) for c in ([each] if isinstance(each, Case) else load(each))
    ]
    by_id: dict[str, Case] = {}
    for case in chosen:
        if by_id.setdefault(case.id, case) is not case:
            raise BadInputError(f"{case.source}: the id {case.id} is taken")
    with _as_bad_input(""):
        check_options = _check_options(subgroup_size, workgroups, ignore)
        seed, timeout = converted("seed", seed, U32), converted("timeout", timeout, Seconds)
        workers = converted("workers", workers, Annotated[int, Meta(ge=1, le=256)])
    target = OpenDevice.on(device, _text(as_device), validate, offline).target
    runner = Runner(target, seed, workers=workers, timeout=timeout, check_options=check_options)
    return run_cases(runner, list(by_id.values()))


def _check_options(sizes: object, workgroups: object, ignore: object) -> CheckOptions:
    return CheckOptions(
        subgroup_sizes=converted("subgroup_size", _several(sizes), tuple[Subgroup, ...]),
        all_workgroups=converted("workgroups", workgroups, Workgroups) == "all",
        ignore=tuple(map(parse_ignore, converted("ignore", _several(ignore), tuple[str, ...]))),
    )


def _other_shader(given: StrPath | bytes | Mapping[str, Any]) -> dict[str, Any]:
    keys: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"shader": given}
    if "shader" in keys:
        keys["shader"] = shader_file(keys["shader"])
    if "groups" in keys:
        keys["groups"] = _several(keys["groups"])
    return keys


def _several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)


@contextmanager
def _as_bad_input(place: str) -> Iterator[None]:
    try:
        yield
    except ParameterError as error:
        raise BadInputError(f"{place}{error.key}: {error.cause}") from None
