"""Loads and stores of matrices, through the linter's rules with the operands that they had."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from coopcheck.engines.interpreter.lowering.matrices import block_sizes
from coopcheck.engines.interpreter.lowering.tensors import layout_fields, view_fields
from coopcheck.engines.interpreter.wording.event import EventContext, shown
from coopcheck.lint import alignment, elements
from coopcheck.lint.finding import LintMessage as Broken
from coopcheck.lint.judge import TensorUse
from coopcheck.lint.layouts import KnownLayout, KnownView
from coopcheck.model.finding import Finding, Level
from coopcheck.spirv.matrices import Transfer, transfer_of
from coopcheck.spirv.module import Place


def transfer(context: EventContext) -> Iterator[Finding]:
    module, kind = context.run.program.module, context.event.kind
    _, _, start, _, number, _, _, *operands = context.event.values
    found = transfer_of(module, context.instruction)
    use = _use(context, found, operands)
    outcomes = list(use.outcomes()) if use else []
    if kind == "BrokenTransfer":
        outcomes += alignment.outcomes(module, found, start, operands[0])
    broken = [each for each in outcomes if isinstance(each, Broken)]
    # With strides that overlap the meaning is plain, so they explain nothing else.
    is_explained = any(
        e.severity == Level.ERROR and e.rule != "overlapping-strides" for e in broken
    )
    if kind in ("TensorRange", "StoredTwice", "MatrixOutside") and not is_explained:
        broken.append(_by_element(context, found, use))
    if use and use.tensor.decode and len(sizes := block_sizes(module, use.tensor.decode)) > 1:
        text = (
            f"a block has {min(sizes)} bytes, or {max(sizes)} with the padding at its end, and the "
            "specification does not say which counts: what this loads cannot be judged"
        )
        fix = ("end the block on a multiple of its widest member's size",)
        broken.append(Broken(context.instruction.place, text, fix, Level.WARNING, rule="undecided"))
    element = divmod(number, found.matrix.columns)
    group = context.run.group_id(context.event.group)
    seen = f"first in workgroup {group}, element {element}: {_values(use, operands)}"
    for each in broken:
        made = each.reported(context.instruction)
        lines = (*made.context, seen, *context.disassembly(context.instruction))
        yield structs.replace(made, context=lines)


def _use(context: EventContext, found: Transfer, operands: list[int]) -> TensorUse | None:
    if not (tensor := found.tensor):
        return None

    def place(site: int) -> Place | None:
        known = context.run.program.instructions
        return known[site].place if site in known else None

    own = layout_fields(operands, tensor.rank)
    block, dims, span, offset, at_dims, strides = map(tuple, list(own.values())[:6])
    places = [place(own[f"{name}_site"][0]) for name in ("block", "dims", "span", "strides")]
    given = strides if places[3] else None
    setters = places[0], places[1], places[2], places[3]
    layout = KnownLayout(
        block, dims, span, offset, at_dims, given, *setters, bool(own["is_late"][0])
    )
    view = None
    if tensor.view:
        own = view_fields(operands[6 * tensor.rank + 6 :], len(tensor.permute))
        dims, strides, clip, site = map(tuple, own.values())
        view = KnownView(dims, strides, clip, place(site[0]))
    return TensorUse(context.run.program.module, found, tensor, layout, view)


def _by_element(context: EventContext, found: Transfer, use: TensorUse | None) -> Broken:
    object, memory, _, size, number, offset, is_robust, *_ = context.event.values
    if context.event.kind == "StoredTwice":
        return elements.stored_twice(found, number)
    if context.event.kind == "TensorRange":
        return elements.outside_tensor(found, number)
    side = "before the start" if offset < 0 else "past the end"
    where = f"{side} of {context.memory(object, memory)}"
    if size:
        where += f", which has {size:,} bytes"
    if memory < 0:
        where = "in no buffer of the case"
    broken = elements.outside_memory(found, use, number, offset, where)
    if is_robust:
        text = f"{broken.text}; robust access makes that safe"
        return replace(broken, text=text, severity=Level.NOTE)
    return broken


def _values(use: TensorUse | None, operands: list[int]) -> str:
    if not use:
        return f"stride {operands[0]}"
    return elements.layout_values(use, layout_fields(operands, use.tensor.rank)["strides"])


def vector_decode(context: EventContext) -> Finding:
    number, type, scalar, vector, lane = context.event.values
    module = context.run.program.module
    found = transfer_of(module, context.instruction)
    assert found.tensor and found.tensor.decode and found.tensor.vector_decode
    one, several = found.tensor.decode, found.tensor.vector_decode
    message = (
        f"for element {divmod(number, found.matrix.columns)}, {module.name(one)} gives "
        f"{shown(type, scalar)}, and {module.name(several)} gives {shown(type, vector)} in "
        f"component {lane}: a driver may call either"
    )
    heads = [
        context.related(module[id].number, f"{module.name(id)} is here") for id in (several, one)
    ]
    return context.finding("vector-decode", message, *heads)
