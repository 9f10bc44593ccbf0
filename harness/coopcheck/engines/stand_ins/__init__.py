"""Devices that the interpreter plays: each has a real one's features, limits and shapes.

A stand-in shows whether a shader is legal and right there. It has none of that driver's faults.
"""

import json
from functools import cache
from pathlib import Path

import msgspec

from coopcheck.base.errors import BadInputError
from coopcheck.engines.stand_ins.sheet import FOLDER, read_sheet
from coopcheck.model.capabilities import INTERPRETER, DeviceInfo

NAMES = tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))
MAX_FILE_BYTES = 2**28


@cache
def stand_in(name: str = INTERPRETER) -> DeviceInfo:
    return read_sheet(name)


def stand_ins(name_or_file: str) -> list[DeviceInfo]:
    """A built-in one, those of a file from `devices --json`, or that of a result file."""
    if name_or_file.lower() in NAMES:
        return [stand_in(name_or_file.lower())]
    return [_playing(each) for each in _saved(name_or_file)]


def _saved(file: str) -> list[DeviceInfo]:
    try:
        with Path(file).open("rb") as stream:
            if len(data := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
                raise ValueError(f"it has more than {MAX_FILE_BYTES:,} bytes")
        saved = msgspec.convert(json.loads(data), _Saved)
    except OSError as error:
        cause = f"neither one of {', '.join(NAMES)}, nor a file to read ({error.strerror})"
        raise BadInputError(f"--as-device {file}: {cause}") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        cause = f"not a file from `coopcheck devices --json`: {error}"
        raise BadInputError(f"--as-device {file}: {cause}") from error
    devices = [each for each in (*saved.devices, saved.device) if each and each.usable]
    if not devices:
        raise BadInputError(f"--as-device {file}: it describes no Vulkan 1.3 device")
    for each in devices:
        if not {each.subgroup_size, *each.subgroup_sizes} <= {2**n for n in range(8)}:
            cause = f"the subgroup sizes of {each.name} must be powers of two, up to 128"
            raise BadInputError(f"--as-device {file}: {cause}")
        if any(min(shape.m, shape.n, shape.k) < 1 for shape in each.shapes):
            raise BadInputError(f"--as-device {file}: {each.name} has an empty shape")
    return devices


class _Saved(msgspec.Struct):
    devices: tuple[DeviceInfo, ...] = ()
    device: DeviceInfo | None = None


def _playing(real: DeviceInfo) -> DeviceInfo:
    if real.is_interpreted:
        return real
    return msgspec.structs.replace(
        real,
        name=f"stand-in for {real.name}",
        type="Cpu",
        driver=INTERPRETER,
        driver_info=f"as described by {real.driver} {real.driver_version}",
        driver_version="",
        has_timestamps=False,
    )
