"""Accesses outside an array, a buffer or an operand, and misaligned ones."""

from coopcheck.engines.interpreter.lowering.context import PHYSICAL
from coopcheck.engines.interpreter.wording.event import EventContext
from coopcheck.model.finding import Finding, Level
from coopcheck.spirv.types import size_of


def _out_of_bounds(scene: EventContext, message: str, wrapped: int) -> Finding:
    is_robust = scene.event.kind.startswith("Robust")
    origin = [scene.related(wrapped, "this product wrapped around")] if wrapped else []
    return scene.finding(
        "out-of-bounds",
        message + "; robust access makes that safe" * is_robust,
        *origin,
        level=Level.NOTE if is_robust else Level.ERROR,
        fix=("divide first, or multiply in 64 bits",) * bool(wrapped),
    )


def _index(scene: EventContext, index: int, subject: int, length: int, object: int) -> str:
    name = list(scene.run.program.facts.subjects)[subject].name or "an array"
    where = f" in {scene.memory(object)}" if object in scene.run.bindings else ""
    size = f", which has {length:,} elements" if length >= 0 else ""
    return f"index {index:,} is outside {name}{size}{where}"


def bad_index(scene: EventContext) -> Finding:
    object, index, length, subject, wrapped = scene.event.values
    return _out_of_bounds(scene, _index(scene, index, subject, length, object), wrapped)


def outside(scene: EventContext) -> Finding:
    object, memory, offset, size, count, subject, wrapped = scene.event.values
    name, binding = scene.memory(object, memory), scene.run.bindings.get(object)
    access = f"this {scene.verb}" + " through a buffer reference" * (object == PHYSICAL)
    message = f"{access} of {count} bytes is at byte {offset:,} of {name}, which has {size:,}"
    if binding and binding.image:
        message = f"{access} is outside the image in {name}"
    elif memory < 0 and object < 0:
        message = f"{access} is not in any buffer of the case"
    elif memory < 0:
        message = f"{access} is from {name}, which " + (
            "is null" if binding else "nothing is bound to"
        )
    elif object == PHYSICAL:
        message = f"{access} is at byte {offset:,} of {name}, which has {size:,}"
    elif subject >= 0:
        _, start, stride = list(scene.run.program.facts.subjects)[subject]
        index, length = offset - start, max(size - start, 0)
        message = _index(scene, index // (stride or 1), subject, length // (stride or 1), object)
    return _out_of_bounds(scene, message, wrapped)


def misaligned(scene: EventContext) -> Finding:
    memory, offset, alignment = scene.event.values
    message = (
        f"this {scene.verb} through a buffer reference is at byte {offset:,} of "
        f"{scene.buffer(memory)}, and is declared to be at a multiple of {alignment}"
    )
    fix = "lower buffer_reference_align to what the addresses keep"
    # No device can fetch a lone byte wrongly, and ggml's blocks of 17 bytes are declared so.
    each = scene.instruction
    is_byte = each.op == "OpLoad" and size_of(scene.run.program.module, each.type) == 1
    level = Level.WARNING if is_byte else Level.ERROR
    return scene.finding("misaligned", message, level=level, fix=(fix,))


def guard_band(scene: EventContext) -> Finding:
    memory, offset, _ = scene.event.values
    region = scene.run.regions[memory]
    gap = f"{region.start - offset:,} bytes before the start"
    if offset >= region.start:
        gap = f"{max(offset - (region.end or 0), 0):,} bytes past the end"
    message = f"this {scene.verb} is {gap} of the data in {scene.buffer(memory)}"
    return scene.finding("guard-band", message)


def store_to_input(scene: EventContext) -> Finding:
    memory, offset = scene.event.values
    message = f"this writes byte {offset:,} of {scene.buffer(memory)}, which is an input"
    return scene.finding("store-to-input", message)
