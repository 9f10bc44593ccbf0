"""Ways to make a dispatch's memory smaller, and to take the user's bytes out of it."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import Array
from coopcheck.engines.shader import module_of
from coopcheck.model.dispatch import NULL, PUSH, Binding, Dispatch
from coopcheck.spirv.interface import push_variable, used_variables

GRAIN = 16  # bytes
_DESCRIPTORS = ("StorageBuffer", "Uniform", "UniformConstant")


def pattern(size: int) -> Array:
    """Bytes that read as ordinary numbers in any float type, and do not soon repeat."""
    halves = 0x3C00 + (np.arange(-(-size // 2)) * 37 % 251)
    return halves.astype("<u2").view(np.uint8)[:size]


def users_bytes(buffer: bytes) -> int:
    """Returns an upper limit on how many bytes still hold the user's data."""
    given = np.frombuffer(buffer, np.uint8)
    words = [
        np.pad(each, (0, -len(given) % 4)).view("<u4") for each in (given, pattern(len(given)))
    ]
    return min(len(given), 4 * int(((words[0] != 0) & (words[0] != words[1])).sum()))


def blanked(dispatch: Dispatch, index: int, start: int, stop: int) -> Iterator[Dispatch]:
    old = dispatch.buffers[index]
    fills = []
    if old[start:stop].strip(b"\0"):
        fills.append(bytes(len(old)))
    if users_bytes(bytes(start) + old[start:stop]):
        fills.append(pattern(len(old)).tobytes())
    for fill in fills:
        yield _with_buffer(dispatch, index, old[:start] + fill[start:stop] + old[stop:])


def truncated(dispatch: Dispatch, index: int, size: int) -> Dispatch | None:
    held = [pointer.at + 8 for pointer in dispatch.pointers if pointer.holder == index]
    own = [each for each in dispatch.descriptors if each.buffer == index]
    if any(each.image or each.offset >= size for each in own) or max([0, *held]) > size:
        return None
    bindings = tuple(
        replace(each, size=None) if each in own and each.offset + (each.size or 0) >= size else each
        for each in dispatch.descriptors
    )
    regions = tuple(
        replace(
            each, start=min(each.start, size), end=min(size if each.end is None else each.end, size)
        )
        if at == index
        else each
        for at, each in enumerate(dispatch.regions)
    )
    cut = _with_buffer(dispatch, index, dispatch.buffers[index][:size])
    return replace(cut, bindings=bindings, regions=regions)


def separated(dispatch: Dispatch) -> Dispatch | None:
    """Each descriptor gets a buffer of its own, which holds just its range."""
    if dispatch.all_pointers:
        return None
    bound = [each for each in dispatch.descriptors if each.buffer != NULL]
    moved = {each: replace(each, buffer=at, offset=0, size=None) for at, each in enumerate(bound)}
    outputs = tuple(at for at, each in enumerate(bound) if each.buffer in dispatch.returned)
    if all(old == new for old, new in moved.items()) or not outputs:
        return None
    return replace(
        dispatch,
        buffers=tuple(dispatch.buffers[b.buffer][b.offset :][: dispatch.size_of(b)] for b in bound),
        bindings=tuple(moved.get(each, each) for each in dispatch.descriptors),
        outputs=outputs,
        regions=(),
    )


def without_unused(dispatch: Dispatch) -> Dispatch | None:
    """Removes the descriptors, buffers and push constants that the shader does not use."""
    module, entry = module_of(dispatch)
    variables = used_variables(module, entry, *_DESCRIPTORS)
    slots = {(module.number(id, "DescriptorSet"), module.number(id, "Binding")) for id in variables}
    bindings: list[Binding] = [b for b in dispatch.descriptors if (b.set, b.binding) in slots]
    has_push = bool(push_variable(module, entry))
    kept = {each.buffer for each in bindings} | ({PUSH} if has_push else set())
    pointers = [each for each in dispatch.all_pointers if has_push or each.holder != PUSH]
    for _ in pointers:
        kept |= {each.target for each in pointers if each.holder in kept}
    moved = {old: new for new, old in enumerate(sorted(kept - {PUSH, NULL}))}
    if not (outputs := tuple(moved[index] for index in dispatch.returned if index in moved)):
        return None
    return replace(
        dispatch,
        buffers=tuple(dispatch.buffers[index] for index in moved),
        bindings=tuple(replace(b, buffer=moved.get(b.buffer, NULL)) for b in bindings),
        push=dispatch.push_bytes if has_push else b"",
        addresses=(),
        pointers=tuple(
            replace(each, holder=moved.get(each.holder, PUSH), target=moved[each.target])
            for each in pointers
            if each.holder in kept
        ),
        outputs=outputs,
        regions=dispatch.regions and tuple(dispatch.regions[index] for index in moved),
    )


def _with_buffer(dispatch: Dispatch, index: int, contents: bytes) -> Dispatch:
    buffers = dispatch.buffers
    return replace(dispatch, buffers=(*buffers[:index], contents, *buffers[index + 1 :]))
