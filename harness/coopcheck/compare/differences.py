"""Lists what differs between two dispatches, each with the edit that would undo it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS
from coopcheck.compare.comparison import Difference, DifferenceKind
from coopcheck.compare.interface import Parameter
from coopcheck.compare.matching import Matching
from coopcheck.compare.pairs import OutputPair
from coopcheck.compare.steps import Port, RunStep, StepOutput, whole
from coopcheck.compare.values import as_float64, element_errors
from coopcheck.model.dispatch import PUSH, Dispatch

DispatchEdit = Callable[[Dispatch], Dispatch]


class SuspectedCause(NamedTuple):
    difference: Difference
    edit: DispatchEdit | None  # gives the new dispatch the old value
    is_guess: bool = False  # It is worth naming only if the edit gives the old results.


def candidates(
    matching: Matching, pair: OutputPair, old: Dispatch, new: Dispatch
) -> list[SuspectedCause]:
    """The narrowest explanations come first, and the shader last."""
    steps = pair.old.step, pair.new.step
    return [
        *_push_constants(*steps, old, new),
        *_constants(*steps, old, new),
        *_grid(old, new),
        *_bindings(matching, pair),
        *_shader(*steps, old, new),
    ]


def candidates_of_part(
    matching: Matching, fused: RunStep, part: RunStep, old: Dispatch, new: Dispatch
) -> list[SuspectedCause]:
    """For a dispatch of the new run that does only a part of what one of the old run does."""
    found = [*_push_constants(fused, part, old, new), *_constants(fused, part, old, new)]
    found += _grid(old, new)
    namesakes = (step for step in matching.old.steps if step.name == part.name and step.record)
    namesake = next(namesakes, None)
    if namesake and namesake.record and part.record and namesake.record.spirv != part.record.spirv:
        edit = partial(replace, spirv=matching.old.store.read(namesake.record.spirv))
        found.append(_candidate("shader", "the shader", *_shader_names(namesake, part), edit))
    return found


def _shader_names(first: RunStep, second: RunStep) -> tuple[str, str]:
    assert first.record and second.record
    if first.name != second.name:
        return first.name, second.name
    return f"{first.name} ({first.record.spirv[:8]})", f"{first.name} ({second.record.spirv[:8]})"


def _candidate(
    kind: DifferenceKind, what: str, old: object, new: object, edit: DispatchEdit | None
) -> SuspectedCause:
    return SuspectedCause(Difference(kind=kind, what=what, old=str(old), new=str(new)), edit)


def _value(data: bytes, scalar: str) -> str:
    dtype = COMPONENTS.get(scalar, COMPONENTS["u32"]).dtype
    return str(np.frombuffer(data.ljust(8, b"\0"), dtype, 1)[0])


def _push_members(step: RunStep, dispatch: Dispatch) -> Iterator[tuple[Parameter, slice]]:
    addresses = [pointer.at for pointer in dispatch.pointers if pointer.holder == PUSH]
    for member in step.shader.push:
        size = COMPONENTS.get(member.scalar, COMPONENTS["u32"]).dtype.itemsize
        is_address = any(at <= member.place < at + 8 for at in addresses)
        if not is_address and member.place + size <= len(dispatch.push_bytes):
            yield member, slice(member.place, member.place + size)


def _push_constants(
    first: RunStep, second: RunStep, old: Dispatch, new: Dispatch
) -> list[SuspectedCause]:
    theirs = list(_push_members(first, old))
    by_name = {(member.name, member.scalar): at for member, at in theirs if member.name}
    by_place = {(member.place, member.scalar): at for member, at in theirs}
    found, changes = [], []
    for member, at in _push_members(second, new):
        source = by_name.get((member.name, member.scalar))
        if not (member.name and by_name):
            source = by_place.get((member.place, member.scalar))
        if source and (value := old.push_bytes[source]) != new.push_bytes[at]:
            what = f"the push constant {member.name or f'at byte {member.place}'}"
            shown = _value(value, member.scalar), _value(new.push_bytes[at], member.scalar)
            changes.append((at, value))
            found.append(_candidate("push-constant", what, *shown, partial(_pushed, changes[-1:])))
    if len(found) > 1:
        names = (each.difference.what.removeprefix("the push constant ") for each in found)
        olds = ", ".join(each.difference.old for each in found)
        news = ", ".join(each.difference.new for each in found)
        what = f"the push constants {', '.join(names)} together"
        together = _candidate("push-constant", what, olds, news, partial(_pushed, changes))
        found.append(together._replace(is_guess=True))
    return found


def _pushed(changes: list[tuple[slice, bytes]], dispatch: Dispatch) -> Dispatch:
    push = bytearray(dispatch.push_bytes)
    for at, value in changes:
        push[at] = value
    return replace(dispatch, push=bytes(push))


def _constants(
    first: RunStep, second: RunStep, old: Dispatch, new: Dispatch
) -> Iterator[SuspectedCause]:
    is_one_shader = old.spirv == new.spirv or first.name == second.name
    for id, constant in second.shader.constants.items():
        # In another shader, the same id means something else, unless it has the same name.
        is_named_alike = constant.name and first.shader.constants.get(id) == constant
        theirs, ours = old.specialization.get(id), new.specialization.get(id)
        if theirs != ours and (is_one_shader or is_named_alike):
            shown = [_value(v, constant.scalar) if v else "its default" for v in (theirs, ours)]
            what = f"the specialization constant {constant.name or id}"
            edit = partial(_specialized, id, theirs)
            yield _candidate("specialization-constant", what, shown[0], shown[1], edit)
    if is_one_shader and old.subgroup_size != new.subgroup_size:
        sizes = old.subgroup_size or "any", new.subgroup_size or "any"
        edit = partial(replace, subgroup_size=old.subgroup_size)
        yield _candidate("shader", "the required subgroup size", *sizes, edit)


def _specialized(id: int, value: bytes | None, dispatch: Dispatch) -> Dispatch:
    values = {key: data for key, data in (dispatch.specialization | {id: value}).items() if data}
    return replace(dispatch, constants=tuple(values.values()), constant_ids=tuple(values))


def _grid(old: Dispatch, new: Dispatch) -> Iterator[SuspectedCause]:
    def shown(groups: tuple[int, ...], base: tuple[int, ...]) -> str:
        return " x ".join(map(str, groups)) + (f" from {base}" if any(base) else "")

    ours = shown(new.groups, new.base_group)
    if (old.groups, old.base_group) != (new.groups, new.base_group):
        edit = partial(replace, groups=old.groups, base_group=old.base_group)
        yield _candidate("grid", "the grid", shown(old.groups, old.base_group), ours, edit)
    if (old.spirv, old.constants) == (new.spirv, new.constants):
        return
    # Another shader's grid says little about the one that this shader needs.
    for axis, size in enumerate(new.groups):
        for larger in dict.fromkeys((size + 1, 2 * size)):
            groups = (*new.groups[:axis], larger, *new.groups[axis + 1 :])
            what = f"the grid, which would have to be {shown(groups, ())}"
            theirs, edit = shown(old.groups, old.base_group), partial(replace, groups=groups)
            yield _candidate("grid", what, theirs, ours, edit)._replace(is_guess=True)


def _shader(
    first: RunStep, second: RunStep, old: Dispatch, new: Dispatch
) -> Iterator[SuspectedCause]:
    if (old.spirv, old.entry) == (new.spirv, new.entry):
        return

    def with_old_shader(dispatch: Dispatch) -> Dispatch:
        own = ("spirv", "entry", "constants", "constant_ids", "groups", "subgroup_size")
        return replace(dispatch, **{key: getattr(old, key) for key in (*own, "full_subgroups")})

    fits = old.layout.keys() <= new.layout.keys() and len(old.push_bytes) <= len(new.push_bytes)
    yield _candidate(
        "shader", "the shader", *_shader_names(first, second), with_old_shader if fits else None
    )


def ports_in_common(pair: OutputPair) -> list[tuple[Port, Port]]:
    theirs = {port.key: port for port in pair.old.step.ports}
    return [(theirs[port.key], port) for port in pair.new.step.ports if port.key in theirs]


def _bindings(matching: Matching, pair: OutputPair) -> Iterator[SuspectedCause]:
    # Two different shaders may use one binding for different things.
    is_sure = pair.has_one_name or (
        {(port.key, port.use.is_read) for port in pair.old.step.ports}
        == {(port.key, port.use.is_read) for port in pair.new.step.ports}
    )
    for old, new in ports_in_common(pair):
        edit = partial(_with_contents, new, matching.old.bytes_of(old).tobytes())
        found = None
        if old.use.is_read and new.use.is_read and old.use.scalars == new.use.scalars:
            found = _input(matching, pair, old, new, edit)
        if not found and old.size != new.size and old.use.scalars == new.use.scalars:
            sizes = f"{old.size:,} bytes", f"{new.size:,} bytes"
            found = _candidate("range", f"the range of {new.name}", *sizes, edit)
        if found:
            yield found._replace(is_guess=found.is_guess or not is_sure)


def _with_contents(port: Port, data: bytes, dispatch: Dispatch) -> Dispatch:
    """The port holds these bytes, and is as long as they are."""
    buffers = list(dispatch.buffers)
    own = buffers[port.buffer]
    buffers[port.buffer] = own[: port.offset] + data + own[port.offset + len(data) :]
    bindings = tuple(
        replace(each, size=len(data))
        if (each.set, each.binding, each.element) == port.key and not each.image
        else each
        for each in dispatch.descriptors
    )
    return replace(dispatch, buffers=tuple(buffers), bindings=bindings)


def _input(
    matching: Matching, pair: OutputPair, old: Port, new: Port, edit: DispatchEdit
) -> SuspectedCause | None:
    """Why a binding holds other values in the new run, if it does."""
    [scalar] = new.use.scalars if len(new.use.scalars) == 1 else ["u32"]
    component, size = COMPONENTS.get(scalar, COMPONENTS["u32"]), min(old.size, new.size)
    theirs = whole(matching.old.bytes_of(old)[:size], component.dtype)
    ours = whole(matching.new.bytes_of(new)[:size], component.dtype)
    errors, error = element_errors(as_float64(theirs), as_float64(ours), component.is_float)
    has_uploads = not (old.producers or new.producers)
    if error <= (pair.inherited if has_uploads else 2 * pair.inherited):
        return None
    if order := _reordered(matching, pair, old, new):
        return _candidate("order", f"the order of the dispatches that use {new.name}", *order, edit)
    if old.span and new.span and _is_shifted(matching, pair, old, new):
        offsets = (f"from byte {span.start:,} of its memory" for span in (old.span, new.span))
        return _candidate("range", f"the range of {new.name}", next(offsets), next(offsets), edit)
    if has_uploads:
        first = int(np.flatnonzero(errors >= errors.max() / 8)[0])
        what = f"what the host uploaded to {new.name}, first at element {first:,}"
        return _candidate("upload", what, theirs[first], ours[first], edit)
    origins = _origin(old), _origin(new)
    found = _candidate("input", f"what {new.name} holds", *origins, edit)
    # Bytes that are bound, but not read, may hold anything.
    counterparts = {each.old for each in map(matching.pair_of, new.producers) if each}
    return found._replace(is_guess=counterparts == old.producers)


def _origin(port: Port) -> str:
    if not port.producers:
        return "data from the host"
    return f"the output of {max(port.producers, key=lambda each: each.index).step.entry.id}"


def _reordered(
    matching: Matching, pair: OutputPair, old: Port, new: Port
) -> tuple[str, str] | None:
    """Finds a dispatch that feeds this one in one run, and comes after it in the other."""

    def partners(outputs: set[StepOutput]) -> list[OutputPair]:
        found = filter(None, map(matching.pair_of, outputs))
        return sorted(found, key=lambda each: each.new.index)

    for other in partners(new.producers):
        if other.old.step.index > pair.old.step.index:
            return f"before {other.old.step.entry.id}", f"after {other.new.step.entry.id}"
    for other in partners(old.producers):
        if other.new.step.index > pair.new.step.index:
            return f"after {other.old.step.entry.id}", f"before {other.new.step.entry.id}"
    return None


def _is_shifted(matching: Matching, pair: OutputPair, old: Port, new: Port) -> bool:
    """Whether the binding lies elsewhere, although what it should hold has not moved with it."""
    assert old.span and new.span
    if not (shift := new.span.start - old.span.start):
        return False
    if producers := [each for each in map(matching.pair_of, old.producers) if each]:
        return any(displacement(each.old.port, each.new.port) != shift for each in producers)
    others = [displacement(*ports) for ports in ports_in_common(pair) if ports[1] is not new]
    return not any(others)


def displacement(old: Port, new: Port) -> int:
    """How much further on in its allocation a binding lies in the new run."""
    return new.span.start - old.span.start if old.span and new.span else 0
