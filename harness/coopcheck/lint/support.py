"""Checks a shader's matrix types and needed features against what one device advertises."""

from collections.abc import Iterator
from functools import partial
from math import prod

from coopcheck.lint.finding import LintMessage
from coopcheck.lint.instruction_needs import instruction_needs
from coopcheck.model.capabilities import WORKGROUP_SCOPE, DeviceInfo, Shape
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.limits import exceeds
from coopcheck.model.needs import declared, needs_of
from coopcheck.spirv.interface import used_variables
from coopcheck.spirv.matrices import MATRIX, MULTIPLY, Matrix, matrix_of
from coopcheck.spirv.module import Instruction, Module, Place
from coopcheck.spirv.specialize import workgroup_size
from coopcheck.spirv.types import integer, pointee, size_of

SHAPES_LISTED = 4

_unsupported = partial(LintMessage, rule="unsupported")


def unsupported(
    module: Module, entry: str, spirv: bytes, device: DeviceInfo, dispatch: Dispatch | None = None
) -> list[LintMessage]:
    """Vulkan's rules cover every declared type, also on paths that never run."""
    types = {e.result: matrix_of(module, e.result) for e in module.declarations if e.op == MATRIX}
    has_workgroup_scope = any(matrix.scope == "workgroup" for matrix in types.values())
    if lacking := list(_lacking(module, entry, spirv, device, has_workgroup_scope)):
        return lacking

    code, size = list(module.code(entry)), workgroup_size(module, entry)
    found = list(beyond_limits(module, entry, device, has_workgroup_scope))
    found += _against_subgroups(module, size, device, dispatch, bool(types))
    found += _unbound(module, entry, dispatch) if dispatch else ()
    shapes = [s for s in device.shapes if s.scope == "subgroup" or s.invocations == prod(size)]
    first_uses = {each.type: each.place for each in reversed(code)}
    refused = set()
    for id, matrix in types.items():
        if not any(_fits(device, shape, matrix) for shape in shapes) and matrix not in refused:
            refused.add(matrix)
            place = first_uses.get(id, Place(module.file))
            found.append(_no_such(f"{matrix}", place, matrix, prod(size), device))
    for each in code:
        if each.op == MULTIPLY:
            a, b, c = (types[module[id].type] for id in each.args[:3])
            operands = (a, b, c, types[each.type])
            if refused.isdisjoint(operands) and not _multiplies(device, shapes, each, operands):
                product = f"{a.name} * {b.name} + {c.name} -> {operands[3].name}"
                what = f"{a.rows}x{b.columns}x{a.columns} {product} at {a.scope} scope"
                found.append(_no_such(what, each.place, a, prod(size), device))
    return found


def _lacking(
    module: Module, entry: str, spirv: bytes, device: DeviceInfo, has_workgroup_scope: bool
) -> Iterator[LintMessage]:
    # SPIRV-Tools may know capabilities that are newer than the grammar behind `declared`.
    names = {*declared(spirv), *(each.args[0] for each in module.in_preamble("OpCapability"))}
    needs = needs_of(names)
    if has_workgroup_scope:
        needs = [*needs, WORKGROUP_SCOPE]
    if text := device.unmet(needs):
        yield _unsupported(Place(module.file), text)
        return
    first_uses = {need: place for place, need in reversed([*instruction_needs(module, entry)])}
    for need, place in reversed(first_uses.items()):
        if text := device.unmet([(need,)]):
            yield _unsupported(place, text)


def _against_subgroups(
    module: Module,
    size: tuple[int, ...],
    device: DeviceInfo,
    dispatch: Dispatch | None,
    has_matrices: bool,
) -> Iterator[LintMessage]:
    place, required = Place(module.file), dispatch.subgroup_size if dispatch else 0
    subgroup = required or device.subgroup_size
    if (has_matrices or (dispatch and dispatch.wants_full_subgroups)) and size[0] % subgroup:
        text = f"local size x is {size[0]}, not a multiple of the subgroup size {subgroup}"
        yield _unsupported(place, text, (f"layout(local_size_x = {subgroup}) in",))
    if required:
        count, what = -(-prod(size) // required), f"subgroups of {required}"
        for text in exceeds(device, "maxComputeWorkgroupSubgroups", count, what):
            yield _unsupported(place, text)


def _unbound(module: Module, entry: str, dispatch: Dispatch) -> Iterator[LintMessage]:
    """A pipeline's layout must hold every descriptor that its shader declares and uses."""
    counts = {(set, binding): count for (set, binding, _), count in dispatch.layout.items()}
    for id in used_variables(module, entry, "StorageBuffer", "Uniform", "UniformConstant"):
        set, binding = (module.number(id, name) or 0 for name in ("DescriptorSet", "Binding"))
        type = module[pointee(module, id)]
        needed = integer(module, type.args[1]) or 1 if type.op == "OpTypeArray" else 1
        if (given := counts.get((set, binding), 0)) < needed:
            text = (
                f"binding {binding} of set {set} has {given} of the shader's {needed} descriptors"
            )
            yield _unsupported(Place(module.file), text)


def shared_bytes(module: Module, entry: str) -> int:
    """The least shared memory that the shader needs. A driver may add padding."""
    types = [pointee(module, id) for id in used_variables(module, entry, "Workgroup")]
    sizes = [size_of(module, type) for type in types]
    are_aliased = any(module.decoration(type, "Block") is not None for type in types)
    return max(sizes) if are_aliased else sum(sizes)


def beyond_limits(
    module: Module, entry: str, device: DeviceInfo, has_workgroup_scope: bool = False
) -> Iterator[LintMessage]:
    place, threads = Place(module.file), prod(size := workgroup_size(module, entry))
    if 0 < device.max_invocations < threads:
        yield _unsupported(
            place, f"a workgroup of {threads} exceeds the device's {device.max_invocations}"
        )
    else:
        limits = [
            (f"maxComputeWorkGroupSize{axis}", n) for axis, n in zip("XYZ", size, strict=True)
        ]
        if has_workgroup_scope:
            limits.append(("cooperativeMatrixWorkgroupScopeMaxWorkgroupSize", threads))
        for limit, count in limits:
            for text in exceeds(device, limit, count, "invocations"):
                yield _unsupported(place, text)
    room = device.max_shared_bytes
    if has_workgroup_scope:
        room -= device.reserved_shared_bytes
    if 0 < room < (needed := shared_bytes(module, entry)):
        yield _unsupported(place, f"{needed:,} bytes of shared memory exceed the device's {room:,}")


def _fits(device: DeviceInfo, shape: Shape, matrix: Matrix) -> bool:
    is_result = matrix.use == "accumulator" and matrix.name == shape.result
    name = shape.c if is_result else matrix.name
    sides = (matrix.rows, matrix.columns)
    return shape.scope == matrix.scope and device.allows(shape, matrix.use, name, *sides)


def _multiplies(
    device: DeviceInfo, shapes: list[Shape], multiply: Instruction, operands: tuple[Matrix, ...]
) -> bool:
    wanted = (*(matrix.name for matrix in operands), "Saturating" in multiply.args[-1])
    return any(
        (shape.a, shape.b, shape.c, shape.result, shape.saturating) == wanted
        and all(_fits(device, shape, matrix) for matrix in operands)
        for shape in shapes
    )


def _no_such(
    what: str, place: Place, like: Matrix, threads: int, device: DeviceInfo
) -> LintMessage:
    near = [
        s for s in device.shapes if s.scope == like.scope and s.operand(like.use)[0] == like.name
    ]
    near.sort(key=lambda shape: shape.invocations not in (0, threads))
    fix = tuple(f"use {shape}" for shape in near[:SHAPES_LISTED])
    where = f" with {threads} invocations" if like.scope == "workgroup" else ""
    return _unsupported(place, f"the device advertises no {what}{where}", fix)
