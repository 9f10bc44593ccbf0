"""Tries the known departures from tensor addressing on a tensor load or store that went wrong.

One is the cause only if the interpreter, made to depart likewise, gets the device's outputs.
"""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from coopcheck.checking.bounds import disputed
from coopcheck.checking.localise.log import LogLayout
from coopcheck.checking.localise.probes import probed
from coopcheck.checking.localise.sites import Sites
from coopcheck.checking.localise.variant import Variant
from coopcheck.checking.localise.wiring import Wiring
from coopcheck.checking.localise.wording import Conclusion
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.outcome import Outcome
from coopcheck.numerics.addressing.access import Access, Axes, packed_strides
from coopcheck.numerics.addressing.deviations import FLOORED_STRIDES, UNWRAPPED_SPAN
from coopcheck.spirv.module import Instruction
from coopcheck.spirv.types import integer

_TRANSFERS = ("OpCooperativeMatrixLoadTensorNV", "OpCooperativeMatrixStoreTensorNV")
_LAYOUT = "OpTypeTensorLayoutNV"


def layout_cause(
    dispatch: Dispatch, outcome: Outcome, found: Conclusion, wiring: Wiring, sites: Sites, size: int
) -> str:
    """Empty if none is known. `size` is that of a subgroup."""
    each = found.departure.site.instruction if found.departure else next(iter(found.stores), None)
    if not each or each.op not in _TRANSFERS:
        return ""
    interpreter = Interpreter(subgroup_size=size, workgroups=[found.symptom.group])
    setters = _setters(dispatch, interpreter, found, each, wiring, sites, size)
    for text, setter, values in _departures(_access(wiring, each, setters)):
        mimic = interpreter.run(_with_setter(dispatch, each, setter, values))
        wrong = disputed(mimic, outcome)
        stored = [(index, part) for index, parts in mimic.written.items() for part in parts]
        if not any(
            np.isin(part.offsets, wrong.get(index, [])).any() for index, part in stored
        ) and (
            any(found.symptom.offset in p.offsets[np.isfinite(p.bounds)] for _, p in stored)
            or found.symptom.store is None
        ):
            return text
    return ""


def _departures(access: Access | None) -> Iterator[tuple[str, str, Axes]]:
    """Each with the setter that has the same effect on a correct device."""
    if not access:
        return
    whole = tuple(dim // size for dim, size in zip(access.dims, access.block_size, strict=True))
    if (
        not (access.strides or access.block_after_dims)
        and packed_strides(whole) != access.block_strides
    ):
        yield FLOORED_STRIDES, "OpTensorLayoutSetStrideNV", packed_strides(whole)
    if not access.has_view and prod(access.slice_span) < prod(access.matrix):
        spans = (prod(access.matrix), *access.slice_span[1:])
        yield UNWRAPPED_SPAN, "OpTensorLayoutSliceNV", tuple(n for span in spans for n in (0, span))


def _layout_of(wiring: Wiring, each: Instruction) -> str:
    return next(id for id in wiring.operands(each) if wiring.module.type_of(id).op == _LAYOUT)


def _setters(
    dispatch: Dispatch,
    interpreter: Interpreter,
    found: Conclusion,
    transfer: Instruction,
    wiring: Wiring,
    sites: Sites,
    size: int,
) -> list[tuple[str, Axes]]:
    """The calls that made the layout of the transfer that went wrong, with their arguments."""
    module = wiring.module
    involved = [
        site
        for each in wiring.code
        if any(module.type_of(id).op == _LAYOUT for id in wiring.operands(each))
        if (site := sites.partly_at(each))
    ]
    layout = LogLayout(module, sites.lanes, size)
    for site in involved:
        is_setter = site.instruction.op.startswith("OpTensorLayout")
        layout.add(
            type(site)(site.instruction, site.operands * is_setter, "", site.count), site.count
        )
    variant = probed(dispatch, layout, found.symptom.group, with_tickets=True)
    log = interpreter.run(variant).buffers[variant.returned[-1]]
    lane, time = (found.departure.lane, found.departure.time) if found.departure else (0, 0)
    notes = {note.site.instruction: note for note in layout.notes}
    tickets = {
        each: note.ticket.read(log)[:, lane, 0, 0][note.mark.read(log)[:, lane, 0, 0] == 1]
        for each, note in notes.items()
    }

    def last_before(candidates: list[Instruction], now: int) -> tuple[Instruction, int, int] | None:
        passes = [
            (each, at, int(ticket))
            for each in candidates
            for at, ticket in enumerate(tickets.get(each, ()))
            if ticket < now
        ]
        return max(passes, key=lambda found: found[2], default=None)

    calls: list[tuple[str, Axes]] = []
    if time >= len(tickets[transfer]):
        return calls
    maker, now = module[_layout_of(wiring, transfer)], int(tickets[transfer][time])
    while True:
        candidates = (
            wiring.stores_to(wiring.memories(maker.args[0])) if maker.op == "OpLoad" else [maker]
        )
        if maker.op == "OpFunctionCall" or not (last := last_before(candidates, now)):
            return calls[::-1]
        each, time, now = last
        if each.op.startswith("OpTensorLayout"):
            logged = notes[each].operands
            arguments = tuple(
                int(logged[id][0].read(log)[time, lane, 0, 0])
                if id in logged
                else integer(module, id) or 0
                for id in each.args[1:]
            )
            calls.append((each.op.removeprefix("OpTensorLayout").removesuffix("NV"), arguments))
        maker = module[_layout_of(wiring, each)]


def _access(wiring: Wiring, transfer: Instruction, calls: list[tuple[str, Axes]]) -> Access | None:
    module, stated = wiring.module, dict[str, Any]()
    for name, arguments in calls:
        if name == "SetBlockSize":
            stated |= {"block": arguments, "block_after_dims": "dims" in stated}
        elif name == "SetDimension":
            stated |= {"dims": arguments, "strides": None, "span": None, "block_after_dims": False}
        elif name == "SetStride":
            stated["strides"] = arguments
        elif name == "Slice":
            stated["span"] = arguments[1::2]
    if "dims" not in stated:
        return None
    types = [module.type_of(id) for id in wiring.operands(transfer)]
    rows, columns = (integer(module, id) or 0 for id in types[1].args[2:4])
    if any(type.op == "OpTypeTensorViewNV" for type in types):
        stated["permute"] = tuple(range(len(stated["dims"])))  # only that there is one matters
    return Access(matrix=(rows, columns), **stated)


def _with_setter(dispatch: Dispatch, transfer: Instruction, setter: str, values: Axes) -> Dispatch:
    variant = Variant(dispatch)
    for function in variant.module.functions.values():
        variant.code = []
        for each in function.body:
            if each.number == transfer.number:
                layout = each.args[2]
                type = variant.module[layout].type
                each.args[2] = variant.emit(setter, type, layout, *map(variant.constant, values))
            variant.code.append(each)
        function.body = variant.code
    return variant.finished()
