"""Puts what the sanitizer recorded into words, through the linter's rules."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from harness.engines.twin.record import Report, Violation
from harness.engines.twin.workshop import Site
from harness.lint import alignment, elements
from harness.lint.finding import Finding, Severity
from harness.lint.judge import TensorUse
from harness.spirv.integers import signed
from harness.spirv.matrices import TRANSFERS, Transfer, transfer_of
from harness.spirv.module import Module

Describe = Callable[[int], tuple[str, int]]  # from a binding to its name and its size


def explain(
    module: Module,
    sites: Sequence[Site],
    report: Report,
    groups: tuple[int, int, int],
    describe: Describe,
) -> Finding:
    site = sites[report.site]
    group = tuple(map(int, np.unravel_index(report.group, groups[::-1])))[::-1]
    if site.is_race:
        text = f"this reads a part of {site.subject} that no barrier orders after a write"
        if report.value:
            text = f"this overwrites a part of {site.subject} with no barrier since it was read"
        return Finding(
            site.instruction.place, text, ("barrier()",), Severity.WARNING, rule="shared-race"
        )
    if site.instruction.op not in TRANSFERS:
        found = Finding(
            site.instruction.place, _ordinary(site, report, describe), rule="out-of-bounds"
        )
        if site.alignment > 1 and report.value % site.alignment:
            found = replace(
                found,
                fix=("lower buffer_reference_align to what the addresses keep",),
                rule="misaligned",
            )
        return replace(
            found, context=(f"first in workgroup {group}, invocation {report.invocation}",)
        )

    transfer = transfer_of(module, site.instruction)
    use = _tensor_use(module, transfer, sites, report)
    element = divmod(report.element, transfer.matrix.columns)
    broken = _broken_rule(module, transfer, use, report)
    found = broken or _by_element(transfer, use, report, describe)
    seen = f"first in workgroup {group}, element {element}: {_values(use, report)}"
    return replace(found, context=(*found.context, seen))


def _ordinary(site: Site, report: Report, describe: Describe) -> str:
    verb = "store" if site.instruction.op == "OpStore" else "access"
    if site.subject:
        array = f"{site.subject}, which has {report.limit:,} elements"
        where = "" if site.binding is None else f" in {describe(site.binding)[0]}"
        return f"index {signed(report.value, 32):,} is outside {array}{where}"
    access, (name, size) = f"this {verb} through a buffer reference", describe(report.limit)
    if report.value >= size + 2**32 or not size:
        return f"{access} is not in any buffer of the case"
    access += f" is at byte {report.value:,} of {name}"
    if report.value % site.alignment:
        return f"{access}, and is declared to be at a multiple of {site.alignment}"
    return f"{access}, which has {size:,}"


def _tensor_use(
    module: Module, transfer: Transfer, sites: Sequence[Site], report: Report
) -> TensorUse | None:
    if not (tensor := transfer.tensor):
        return None
    places = [None, *(site.instruction.place for site in sites[1:])]
    view = report.view(len(tensor.permute), places) if tensor.view else None
    return TensorUse(module, transfer, tensor, report.layout(tensor.rank, places), view)


def _broken_rule(
    module: Module, transfer: Transfer, use: TensorUse | None, report: Report
) -> Finding | None:
    outcomes = use.outcomes() if use else []
    if report.limit >> 16 == Violation.BROKEN_RULE:
        outcomes += alignment.outcomes(module, transfer, report.value, report.operands[0])
    errors = (e for e in outcomes if isinstance(e, Finding) and e.severity == Severity.ERROR)
    return next(errors, None)


def _by_element(
    transfer: Transfer, use: TensorUse | None, report: Report, describe: Describe
) -> Finding:
    violation, binding = divmod(report.limit, 2**16)
    if violation == Violation.STORED_TWICE:
        return elements.stored_twice(transfer, report.element)
    if violation != Violation.OUTSIDE:
        return elements.outside_tensor(transfer, report.element)
    name, size = describe(binding)
    beyond = f"{name}, which has {size:,} bytes" if size else name
    where = f"past the end of {beyond}"
    return elements.outside_memory(transfer, use, report.element, report.value, where)


def _values(use: TensorUse | None, report: Report) -> str:
    if not use:
        return f"stride {report.operands[0]}"
    return elements.layout_values(use, report.strides(use.tensor.rank))
