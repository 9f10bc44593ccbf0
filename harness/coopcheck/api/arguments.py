"""Turns the arguments of `check` into a case of the kind `shader`."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict, fields, replace

from coopcheck.api.checked import Key
from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.errors import ParameterError
from coopcheck.cases.bindings.buffer import Buffer
from coopcheck.cases.kinds.shader import WholeShader
from coopcheck.model.result import short_hash


def shader_file(shader: str | bytes | os.PathLike[str]) -> Path:
    """GLSL text and SPIR-V bytes are kept in a file, to which findings can point."""
    if isinstance(shader, bytes):
        name, contents = f"{short_hash(shader)[:8]}.spv", shader
    elif isinstance(shader, str) and "\n" in shader:
        name, contents = f"{short_hash(shader.encode())[:8]}.comp", shader.encode()
    else:
        return Path(shader).absolute()
    file = Path(_scratch().name, name)
    file.write_bytes(contents)
    return file


def as_case(
    settings: Mapping[str, object],
    buffers: Mapping[Any, object],
    expect: Mapping[Any, object],
    outputs: Mapping[Any, object] | Iterable[Key],
) -> tuple[WholeShader, dict[str, Key]]:
    """Returns the case, and the key by which the caller knows each of its buffers."""
    if not isinstance(outputs, Mapping):
        outputs = dict.fromkeys([outputs] if isinstance(outputs, str | int) else outputs)
    if not (expect or outputs or any(getattr(b, "is_output", False) for b in buffers.values())):
        raise ParameterError("expect", "name an output here with its values, or in `outputs`")
    stated, keys = {}, {}
    for key in {**buffers, **expect, **outputs}:
        name, buffer = _placed(key, buffers.get(key))
        if key in expect:
            buffer = replace(buffer, reference=_values(name, expect[key], "expect"))
        if key in outputs:
            shape = _plain(outputs[key]) or buffer.shape
            shape = (shape,) if isinstance(shape, int) else shape
            buffer = replace(buffer, output=True, shape=shape)
        stated[name], keys[name] = _checked(name, buffer), key

    types = {field.name: field.type for field in fields(WholeShader)}
    given = {key: converted(key, value, types[key]) for key, value in settings.items()}
    return WholeShader(buffers=stated, **given).located(Path.cwd()), keys


def converted(key: str, value: object, annotation: Any) -> Any:
    try:
        return msgspec.convert(_plain(value), annotation)
    except msgspec.ValidationError as error:
        cause = str(error).replace(" | null", "").replace("`", "").replace("- at $", "at ")
        raise ParameterError(key, f"{value!r:.60} is not allowed: {cause}") from error


def _placed(key: object, given: object) -> tuple[str, Buffer]:
    match _plain(key):
        case str(name):
            place = {}
        case int(binding):
            name, place = f"binding_{binding}", {"binding": binding}
        case [int(set), int(binding)]:
            name, place = f"binding_{set}_{binding}", {"set": set, "binding": binding}
        case _:
            raise ParameterError("buffers", f"{key!r} is not a name, a binding or (set, binding)")
    buffer = given if isinstance(given, Buffer) else Buffer(data=given)  # type: ignore[arg-type]
    if isinstance(buffer.data, Mapping):
        return name, replace(buffer, data=_plain(buffer.data), **place)
    data, reference = (_values(name, each, "buffers") for each in (buffer.data, buffer.reference))
    return name, replace(buffer, data=data, reference=reference, **place)


def _checked(name: str, buffer: Buffer) -> Buffer:
    """The constructor looks at no value."""
    blank, values = Buffer(), {"data": buffer.data, "reference": buffer.reference}
    rest = {k: v for k, v in asdict(buffer).items() if k not in values and v is not None}
    stated = {k: v for k, v in _plain(rest).items() if v != _plain(getattr(blank, k))}
    found: Buffer = converted(f"buffers: {name}", stated, Buffer)
    return replace(found, **values)


def _values(name: str, given: object, key: str) -> Array | str | None:
    """A string is a formula or a file, as in a case file."""
    if given is None or isinstance(given, str | os.PathLike):
        return None if given is None else str(given)
    if isinstance(given, bytes | bytearray):
        return np.frombuffer(given, np.uint8)
    try:
        array = np.asarray(given)
    except (TypeError, ValueError) as error:
        raise ParameterError(key, f"{name}: no array: {error}") from error
    if array.dtype.names:
        return np.ascontiguousarray(array).view(np.uint8)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1)
    if array.dtype.kind not in "biuf" and all(array.dtype != c.dtype for c in COMPONENTS.values()):
        raise ParameterError(key, f"{name}: {given!r:.60} is not an array of numbers")
    return array


def _plain(value: Any) -> Any:
    """Replaces numpy's scalars and paths with the values that a case file would have."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, msgspec.Struct):
        return _plain(asdict(value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="coopcheck-")
