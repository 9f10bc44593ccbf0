"""Warns of a cooperative matrix whose component type no known device accepts.

Every matrix type in a module must be one that the device advertises, even if the matrix is only
converted and never multiplied (VUID-RuntimeSpirv-OpTypeCooperativeMatrixKHR-10163). A device
without such matrices cannot tell the user that, so the types are held against those of real
devices. Sizes are left out, since they differ from one device to the next.
"""

from collections.abc import Iterator
from functools import cache

from coopcheck.engines.shader import module_of
from coopcheck.engines.stand_ins import NAMES, stand_in
from coopcheck.model.capabilities import INTERPRETER, DeviceInfo, Shape
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding, Level
from coopcheck.spirv.matrices import MATRIX, Matrix, UnknownConstantError, matrix_of

# NVIDIA has no stand-in. These are the operand and accumulator types that an H100 advertises at
# both scopes with driver 580, and the 8-bit floats, which newer drivers are assumed to add.
_NVIDIA_TYPES = (
    *(("f16", "f16"), ("f16", "f32"), ("bf16", "f32"), ("s8", "s32"), ("u8", "u32")),
    *(("e4m3", "f32"), ("e5m2", "f32")),
)


def unknown_matrix_types(dispatch: Dispatch, device: DeviceInfo) -> Iterator[Finding]:
    module, entry = module_of(dispatch)
    for type in (each.result for each in module.declarations if each.op == MATRIX):
        try:
            matrix = matrix_of(module, type)
        except UnknownConstantError:
            continue
        if device.name != INTERPRETER and matrix.name in _accepted(matrix, device.shapes):
            continue
        accepted = _accepted(matrix, _known_shapes())
        if matrix.name in accepted:
            continue
        role = "accumulator" if matrix.use == "accumulator" else f"{matrix.use.upper()} matrix"
        fix = [f"use one of {', '.join(sorted(accepted))}"]
        if matrix.use != "accumulator":
            fix.append("or load it as an accumulator, and convert that")
        finding = Finding(
            rule="unsupported",
            level=Level.WARNING,
            message=(
                f"no device that coopcheck knows takes an {matrix.name} {role} "
                f"at {matrix.scope} scope"
            ),
            file=dispatch.source,
            fix=tuple(fix),
        )
        if first := next((each for each in module.code(entry) if each.type == type), None):
            finding = finding.at(first.place.file, first.place.line, first.number, first.op)
        yield finding


@cache
def _known_shapes() -> tuple[Shape, ...]:
    """The interpreter's own are left out, since it takes types that no hardware does."""
    shapes = [shape for name in NAMES if name != INTERPRETER for shape in stand_in(name).shapes]
    for scope in ("subgroup", "workgroup"):
        for operand, sum in _NVIDIA_TYPES:
            shapes.append(Shape(16, 16, 16, operand, operand, sum, sum, False, scope))
    return tuple(shapes)


def _accepted(matrix: Matrix, shapes: tuple[Shape, ...]) -> set[str]:
    """The component types that these shapes have for a matrix of this use and scope."""
    in_scope = [shape for shape in shapes if shape.scope == matrix.scope]
    names = {shape.operand(matrix.use)[0] for shape in in_scope}
    if matrix.use == "accumulator":
        names |= {shape.result for shape in in_scope}
    return names
