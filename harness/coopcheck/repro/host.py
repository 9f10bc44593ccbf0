"""Fills in host.cpp for one dispatch, and names the files that the program reads."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from textwrap import wrap

import numpy as np

from coopcheck._registry import FEATURE_STRUCTURES
from coopcheck.base.errors import NothingTestedError
from coopcheck.engines.vulkan import features
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import Binding, Dispatch


@dataclass(frozen=True)
class Check:
    """What one buffer should hold in the end, read as one type."""

    buffer: int
    component: str
    expected: bytes
    tolerance: bytes  # a float32 for each element; infinity where anything goes
    offset: int = 0  # of a matrix in it
    pitch: int = 0  # 0 if the elements have no rows


def require_plain_buffers(dispatch: Dispatch) -> None:
    for each in dispatch.descriptors:
        if each.kind not in ("storage", "uniform"):
            raise NothingTestedError(
                f"the shader needs the {each.kind} at set {each.set}, binding {each.binding}, "
                "and a reproducer's program binds only storage and uniform buffers"
            )


def program_files(
    dispatch: Dispatch, checks: Sequence[Check], device: DeviceInfo
) -> dict[str, str | bytes]:
    require_plain_buffers(dispatch)
    files: dict[str, str | bytes] = {"shader.spv": dispatch.spirv}
    files |= {f"buffer{i}.bin": contents for i, contents in enumerate(dispatch.buffers)}
    rows = []
    for number, check in enumerate(checks):
        expected, tolerance = (f"{name}{number or ''}.bin" for name in ("expected", "tolerance"))
        files |= {expected: check.expected, tolerance: check.tolerance}
        texts = map(json.dumps, (check.component, expected, tolerance))
        rows.append(_braced([check.buffer, *texts, check.offset, check.pitch]))
    return files | {"repro.cpp": _program(dispatch, rows, device)}


def every_element(dispatch: Dispatch) -> Iterator[tuple[int, Binding]]:
    """Yields the descriptors in order, with a filler for each missing element of an array."""
    for (set, binding, _), count in sorted(dispatch.layout.items()):
        given = {b.element: b for b in dispatch.descriptors if (b.set, b.binding) == (set, binding)}
        yield from ((element, given.get(element, given[count - 1])) for element in range(count))


def _program(dispatch: Dispatch, checks: Sequence[str], device: DeviceInfo) -> str:
    enabled = features.for_dispatch(dispatch, device)
    structures, bits = [], enabled.bits()
    for type, structure, _, names in FEATURE_STRUCTURES:  # the first is the head of the chain
        if type in bits:
            on = {at: name for at, name in enumerate(names) if bits[type][at]}
            comment = wrap(f"{structure}: {', '.join(on.values()) or 'none'}", 100)
            lines = [*(f"// {line}" for line in comment), _braced([type, _braced(on)])]
            structures.append("\n    ".join(lines))
    descriptors = (
        [
            b.set,
            b.binding,
            element,
            f"VK_DESCRIPTOR_TYPE_{b.kind.upper()}_BUFFER",
            b.buffer,
            b.offset,
            dispatch.size_of(b) or "VK_WHOLE_SIZE",
        ]
        for element, b in every_element(dispatch)
    )
    push = np.frombuffer(dispatch.push_bytes.ljust(4 * dispatch.push_words, b"\0"), "<u4")
    return Template(Path(__file__).with_name("host.cpp").read_text(encoding="utf-8")).substitute(
        device=json.dumps(device.name),
        entry=json.dumps(dispatch.entry),
        buffers=len(dispatch.buffers),
        descriptors=_table(map(_braced, descriptors)),
        constants=_table(_braced([id, _braced(b)]) for id, b in dispatch.specialization.items()),
        push=_braced(f"{word}u" for word in push),
        pointers=_table(
            _braced([p.holder, p.at, p.target, p.offset]) for p in dispatch.all_pointers
        ),
        groups=_braced(dispatch.groups),
        base_group=_braced(dispatch.base_group),
        subgroup_size=dispatch.subgroup_size,
        full_subgroups=json.dumps(dispatch.wants_full_subgroups),
        extensions=_table(map(json.dumps, enabled.extensions)),
        features=_table(structures),
        checks=_table(checks),
    )


def _braced(values: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, values)) + "}"


def _table(rows: Iterable[str]) -> str:
    body = "".join(f"\n    {row}," for row in rows)
    return f"{{{body}\n}}" if body else "{}"
