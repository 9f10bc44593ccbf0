"""The plan of a `shader` case that has earlier passes, a reference shader, or both.

All its shaders share the case's buffers, and each binds those that it declares. The passes are
judged one by one, and each starts from what the device left after the one before. The case's
references apply to what the last pass leaves.

The reference shader runs alone, on the buffers' first contents, and only in the interpreter. So the
expected values owe nothing to the driver under test.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.base.errors import ParameterError
from coopcheck.cases.bindings.bound_shader import BoundShader, bind_shader
from coopcheck.cases.bindings.completion import with_types_from
from coopcheck.cases.bindings.data import Contents
from coopcheck.cases.bindings.declarations import declarations_of
from coopcheck.cases.bindings.keys import ShaderKeys
from coopcheck.cases.bindings.specialized import load_shader
from coopcheck.cases.bindings.tolerance import default_tolerance
from coopcheck.checking.bounds import stored_in
from coopcheck.checking.tolerances import eps_of_constants
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.finding import Finding, Level
from coopcheck.model.jobs import Executor, Plan

REFERENCE_SHADER = "reference shader"  # how reports name the source of the expected values


def plan_with_other_shaders(case: ShaderKeys, rng: RandomState, device: Executor) -> Plan:
    for each in (None, *case.other_shaders):
        with _naming(each.shader if each else None):
            shader = load_shader(case.calling(each) if each else case, device)
        case = with_types_from(case, shader.module, declarations_of(shader.module, shader.entry))

    def bound(called: ShaderKeys) -> BoundShader:
        # Each shader gets the same draws, and so the same data.
        with _naming(None if called is case else called.shader):
            return bind_shader(called, deepcopy(rng), device)

    last, findings = bound(case), list[Finding]()
    if case.reference:
        size = case.subgroup_size or device.info.subgroup_size
        last, findings = _expecting(last, bound(case.calling(case.reference)), size)
    earlier = [bound(case.calling(each)) for each in case.earlier_passes]
    if earlier:
        last = _allowing_for(last, earlier)
    passes = [*map(_without_references, earlier), last]
    return dataclasses.replace(_plan_of(passes, case.subgroup_size or 0, {}), findings=findings)


@contextmanager
def _naming(shader: str | None) -> Iterator[None]:
    try:
        yield
    except ParameterError as error:
        if not shader:
            raise
        raise ParameterError(error.key, f"for {Path(shader).name}: {error.cause}") from error


def _plan_of(passes: Sequence[BoundShader], size: int, left: Mapping[str, bytes]) -> Plan:
    """`left` has the outputs of the pass before, by name."""
    first, *rest = passes
    contents = [_starting_with(each, left.get(each.name)) for each in first.contents]
    plan = dataclasses.replace(first, contents=contents).plan(size)
    return dataclasses.replace(plan, next_pass=partial(_plan_of, rest, size)) if rest else plan


def _starting_with(contents: Contents, memory: bytes | None) -> Contents:
    if memory is None or not contents.component:
        return contents
    own = memory[contents.start or 0 :][: contents.size]
    values = contents.placement.view(own, contents.component.dtype)
    return dataclasses.replace(contents, initial=values, has_own_data=True)


def _without_references(shader: BoundShader) -> BoundShader:
    """An earlier pass need not write every output, so each counts as already filled."""
    contents = []
    for each in shader.contents:
        if each.component and each.initial is None and each.has_own_data:
            each = _starting_with(each, bytes(each.start or 0) + each.as_bytes())
        contents.append(dataclasses.replace(each, expected=None))
    return dataclasses.replace(shader, contents=contents)


def _allowing_for(last: BoundShader, earlier: Sequence[BoundShader]) -> BoundShader:
    """The last pass starts from rounded values, which no run of it without rounding can undo."""
    worst = max(default_tolerance(each.program.module, each.program.entry) for each in earlier)
    contents = [dataclasses.replace(c, inherited_tolerance=worst) for c in last.contents]
    return dataclasses.replace(last, contents=contents)


def _expecting(
    shader: BoundShader, reference: BoundShader, subgroup_size: int
) -> tuple[BoundShader, list[Finding]]:
    """Gives the outputs with no reference of their own the values that the reference stores.

    Also returns the errors in the reference shader, whose values mean nothing if it has any.
    """
    dispatch, plan = reference.dispatch(0), reference.plan()
    rounded = Interpreter(subgroup_size=subgroup_size, workgroups="all").run(dispatch)
    ideal = Interpreter(subgroup_size=subgroup_size, workgroups="all", unrounded=True).run(dispatch)
    contents = {each.name: each for each in shader.contents}
    has_stored = False
    for output in plan.outputs:
        assert output.buffer is not None
        stored = stored_in(output, rounded, output.buffer)
        if contents[output.name].expected is not None or not stored.is_written.any():
            continue
        has_stored = True
        values = output.read(rounded.buffers[output.buffer][: output.size])
        with np.errstate(all="ignore"):
            if output.component.is_float:
                exact = stored_in(output, ideal, output.buffer).values
                values = np.where(stored.is_written, exact.astype(values.dtype), values)
            is_wide = values.dtype.kind in "iu" and values.itemsize == 8  # beyond float64
            expected = values if is_wide else values.astype(np.float64)
        contents[output.name] = dataclasses.replace(
            contents[output.name],
            expected=expected,
            source=REFERENCE_SHADER,
            unjudged=np.isinf(stored.bounds),
            reference_eps=eps_of_constants(reference.program.module),
        )
    errors = [each for each in rounded.findings if each.level == Level.ERROR]
    if not (has_stored or errors):
        cause = "it stores to no output that lacks a `reference`, so there is nothing to compare"
        raise ParameterError("reference_shader", cause)
    findings = [replace(e, context=(*e.context, "in the reference shader")) for e in errors]
    return dataclasses.replace(shader, contents=list(contents.values())), findings
