"""Vectors and GLSL's small matrices, by the formulas from which they inherit their precision."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from coopcheck.engines.interpreter.lowering.context import Context, Value, lowers
from coopcheck.engines.interpreter.lowering.emitter import is_float
from coopcheck.engines.interpreter.lowering.floats import LESS, Real, converted, reals
from coopcheck.spirv.module import Instruction

Vector = Sequence[Real]
Columns = Sequence[Vector]


def _dot(a: Vector, b: Vector) -> Real:
    return reduce(operator.add, (x.apply("Term", y) for x, y in zip(a, b, strict=True)))


def _minus(a: Vector, b: Vector) -> Vector:
    return [x - y for x, y in zip(a, b, strict=True)]


def _times(a: Vector, factor: Real) -> Vector:
    return [x * factor for x in a]


def _length(a: Vector) -> Real:
    return _dot(a, a).apply("Sqrt")


def _normalize(a: Vector) -> Vector:
    length = _length(a)
    return [x / length for x in a]


def _face_forward(normal: Vector, incident: Vector, reference: Vector) -> Vector:
    faces = _dot(reference, incident).compare(LESS, 0)
    return [(-x).unless(faces, x) for x in normal]


def _refract(incident: Vector, normal: Vector, ratio: Vector) -> Vector:
    eta, cosine = ratio[0], _dot(normal, incident)
    if eta.type != cosine.type:
        wider = eta.context.op("FConvert", cosine.type, eta.register, source=eta.type)
        eta = Real(eta.context, cosine.type, wider)
    k = eta.like(1) - eta * eta * (eta.like(1) - cosine * cosine)
    bent = _minus(
        _times(incident, eta), _times(normal, eta * cosine + k.apply("FMax", 0).apply("Sqrt"))
    )
    return [x.unless(k.compare(LESS, 0), 0) for x in bent]


_ON_VECTORS: dict[str, Callable[..., Vector]] = {
    "OpDot": lambda a, b: [_dot(a, b)],
    "OpOuterProduct": lambda a, b: [x for y in b for x in _times(a, y)],
    "Length": lambda a: [_length(a)],
    "Distance": lambda a, b: [_length(_minus(a, b))],
    "Normalize": _normalize,
    "Cross": lambda a, b: [a[i - 2] * b[i - 1] - b[i - 2] * a[i - 1] for i in range(3)],
    "FaceForward": _face_forward,
    "Reflect": lambda incident, n: _minus(incident, _times(n, _dot(n, incident) * 2)),
    "Refract": _refract,
}


@lowers(*_ON_VECTORS)
def _on_vectors(context: Context, each: Instruction) -> Value | None:
    return [x.register for x in _ON_VECTORS[each.op](*(reals(context, id) for id in each.args))]


@lowers("OpFDot2MixAcc32VALVE", "OpFDot2MixAcc16VALVE", "OpFDot4MixAcc32VALVE")
def _mixed_dot(context: Context, each: Instruction) -> Value | None:
    type = context.shapes.scalar(each.type)

    def widened(id: str) -> Vector:
        parts = converted(context, "FConvert", context.registers(id), context.scalar_of(id), type)
        return [Real(context, type, part) for part in parts]

    a, b, [before] = map(widened, each.args)
    # No accuracy is stated. A division adds a few ULP to the bound, as the hardware does.
    return [((_dot(a, b) + before) / 1).register]


@lowers("OpVectorTimesScalar", "OpMatrixTimesScalar")
def _scale(context: Context, each: Instruction) -> Value | None:
    type, [factor] = context.shapes.scalar(each.type), context.operand(each.args[1])
    context.note_spread(each, factor)
    name = "FMul" if is_float(type) else "IMul"
    return [context.op(name, type, x, factor) for x in context.operand(each.args[0])]


def _transposed(columns: Columns) -> Columns:
    return list(zip(*columns, strict=True))


def _product(a: Columns, b: Columns) -> Columns:
    return [[_dot(row, column) for row in _transposed(a)] for column in b]


def _cofactor(columns: Columns, column: int, row: int) -> Real:
    rest = [[*c[:row], *c[row + 1 :]] for at, c in enumerate(columns) if at != column]
    minor = _determinant(rest)
    return -minor if (column + row) % 2 else minor


def _determinant(columns: Columns) -> Real:
    if len(columns) == 1:
        return columns[0][0]
    return _dot(columns[0], [_cofactor(columns, 0, row) for row in range(len(columns))])


def _inverse(columns: Columns) -> Columns:
    determinant, sides = _determinant(columns), range(len(columns))
    return [[_cofactor(columns, row, column) / determinant for row in sides] for column in sides]


_ON_MATRICES: dict[str, Callable[..., Columns]] = {
    "OpTranspose": _transposed,
    "OpMatrixTimesMatrix": _product,
    "OpMatrixTimesVector": _product,
    "OpVectorTimesMatrix": lambda vector, matrix: _product(_transposed(vector), matrix),
    "Determinant": lambda columns: [[_determinant(columns)]],
    "MatrixInverse": _inverse,
}


@lowers(*_ON_MATRICES)
def _on_matrices(context: Context, each: Instruction) -> Value | None:
    def columns_of(id: str) -> Columns:
        type, flat = context.module.type_of(id), reals(context, id)
        height = len(flat) // int(type.args[1]) if type.op == "OpTypeMatrix" else len(flat)
        return [flat[at : at + height] for at in range(0, len(flat), height)]

    made = _ON_MATRICES[each.op](*map(columns_of, each.args))
    return [x.register for column in made for x in column]
