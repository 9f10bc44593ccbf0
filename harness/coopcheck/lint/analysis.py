"""Turns the visits of the walk into findings.

A load or store may be visited many times, with different operands, and each visit may have
several possible layouts. A broken rule is an error only if it is proved: it must be broken
whenever that line runs. If a condition that is known only at run time might avoid it, it is a
warning. A rule that cannot be decided either way is listed as undecided.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from coopcheck.lint import alignment
from coopcheck.lint.finding import LintMessage, Severity
from coopcheck.lint.judge import Outcome, TensorUse
from coopcheck.lint.semantics import anything
from coopcheck.lint.structure import structural_findings
from coopcheck.lint.walk import Calls, TooComplexError, Visit, Walk
from coopcheck.spirv.matrices import Transfer, transfer_of
from coopcheck.spirv.module import Instruction, Module, Place


@dataclass
class Analysis:
    findings: list[LintMessage] = field(default_factory=list)
    undecided: dict[Place, list[str]] = field(default_factory=dict)
    transfers: int = 0  # the loads and stores that can be reached
    defaults: list[str] = field(default_factory=list)  # specialization constants left as they were

    def add(self, finding: LintMessage) -> None:
        """Keeps one finding for each mistake, however many loads the mistake reaches."""
        key = (finding.place, finding.text)
        alike = [each for each in self.findings if (each.place, each.text) == key]
        if not alike:
            self.findings.append(finding)
        elif finding.severity == Severity.ERROR != alike[0].severity:
            self.findings[self.findings.index(alike[0])] = finding


def analyse(module: Module) -> Analysis:
    """The module must be specialized."""
    analysis, walk = Analysis(), Walk(module)
    for entry in module.in_preamble("OpEntryPoint"):
        for finding in structural_findings(module, entry.args[1]):
            analysis.add(finding)
        try:
            walk.enter(entry.args[1])
        except TooComplexError:
            analysis.undecided[Place(module.file)] = ["layouts and alignment (too many paths)"]
            return analysis
    for instruction, calls in walk.visits:
        _review(analysis, module, walk, instruction, calls)
    analysis.transfers = len({instruction for instruction, _ in walk.visits})
    return analysis


def _review(
    analysis: Analysis, module: Module, walk: Walk, instruction: Instruction, calls: Calls
) -> None:
    transfer, visits = (
        transfer_of(module, instruction),
        dict.fromkeys(walk.visits[instruction, calls]),
    )
    # For each family of rules, what each visit gave under each layout that may reach it.
    for rules in (_alignment, _layouts):
        judged = [(visit, list(rules(module, transfer, visit))) for visit in visits]
        always = all(_errors(each) for _, alternatives in judged for each in alternatives)
        found: list[LintMessage] = []
        for visit, alternatives in judged:
            is_sure = always or (all(map(_errors, alternatives)) and not visit.is_doubtful)
            for outcome in (outcome for each in alternatives for outcome in each):
                if isinstance(outcome, LintMessage):
                    # No unknown condition lies between such a setter and this use.
                    before = walk.choices_before.get(outcome.place) if outcome.is_local else None
                    follows = before is not None and visit.choices <= before
                    is_proved = is_sure or (follows and not visit.is_doubtful)
                    found.append(outcome if is_proved else _doubted(outcome))
                elif outcome not in (names := analysis.undecided.setdefault(instruction.place, [])):
                    names.append(outcome)
        # A loop repeats its mistake with other numbers.
        found.sort(key=lambda finding: finding.severity != Severity.ERROR)
        for finding in {(f.place, f.fix): f for f in reversed(found)}.values():
            callers = (f"called from {call.place}" for call in reversed(calls))
            analysis.add(replace(finding, context=(*finding.context, *callers)))


def _errors(outcomes: list[Outcome]) -> bool:
    return any(
        isinstance(each, LintMessage) and each.severity == Severity.ERROR for each in outcomes
    )


def _doubted(finding: LintMessage) -> LintMessage:
    if finding.severity != Severity.ERROR:
        return finding
    note = "only on a path that run-time values may rule out"
    return replace(finding, severity=Severity.WARNING, context=(*finding.context, note))


def _alignment(module: Module, transfer: Transfer, visit: Visit) -> Iterator[list[Outcome]]:
    operands = dict(zip(transfer.instruction.args, visit.operands, strict=True))
    offset = alignment.byte_offset(module, operands[transfer.pointer])
    yield list(alignment.outcomes(module, transfer, offset, operands.get(transfer.stride or "")))


def _layouts(module: Module, transfer: Transfer, visit: Visit) -> Iterator[list[Outcome]]:
    if not (tensor := transfer.tensor):
        return
    operands: dict[str, Any] = dict(zip(transfer.instruction.args, visit.operands, strict=True))
    layouts = operands[tensor.layout] or [anything(False, tensor.rank)]
    views: Any = [None]
    if tensor.view:
        if len(tensor.permute) != tensor.rank and not tensor.view_has_dims:
            return  # a structural finding
        views = operands[tensor.view] or [anything(True, len(tensor.permute))]
    for layout, view in sorted(product(layouts, views), key=repr):
        yield TensorUse(module, transfer, tensor, layout, view).outcomes()
