"""Cooperative matrices. Each invocation holds an even share of the elements in its registers."""

from collections.abc import Sequence
from typing import get_args

from coopcheck.engines.interpreter.lowering import memory
from coopcheck.engines.interpreter.lowering.context import HANDLERS, Context, Value, lowers
from coopcheck.engines.interpreter.lowering.emitter import BOOL, U32, Registers
from coopcheck.lint.alignment import element_bytes
from coopcheck.lint.blocks import block_type
from coopcheck.model.capabilities import Use
from coopcheck.numerics.addressing.access import CLAMP_MODES, MAX_RANK
from coopcheck.spirv import matrices
from coopcheck.spirv.matrices import MATRIX, Matrix, Transfer
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import size_of

_OPERANDS = ("ASigned", "BSigned", "CSigned", "ResultSigned", "Saturating")
_REDUCTIONS = ("Row", "Column", "2x2")
_CONVERSIONS = "FConvert SConvert UConvert ConvertSToF ConvertUToF ConvertFToS ConvertFToU"
_NO_ROUTINE = -1


def block_sizes(module: Module, decode: str) -> set[int]:
    """The specification does not say whether the padding at a block's end counts."""
    return {size_of(module, block_type(module, decode), padded) for padded in (False, True)}


def _shape(matrix: Matrix) -> tuple[int, ...]:
    use = get_args(Use).index(matrix.use)
    return matrix.rows, matrix.columns, use, matrix.scope == "workgroup"


def _matrix(context: Context, id: str) -> Matrix:
    return context.shapes.matrix(context.module[id].type)


def _mask(words: Sequence[str], names: Sequence[str]) -> int:
    return sum(1 << bit for bit, name in enumerate(names) if name in "".join(words))


def _emit(
    context: Context,
    name: str,
    each: Instruction,
    inputs: Registers,
    immediates: Sequence[int],
    source: int = 0,
) -> Registers:
    made = context.out.fresh(len(context.shapes.leaves(each.type)))
    context.out.emit(name, context.shapes.scalar(each.type), made, inputs, immediates, source)
    return made


def _routine(
    context: Context,
    each: Instruction,
    function: str,
    count: int,
    given: Sequence[Value | None] = (),
) -> tuple[int, list[int]]:
    """Its label, and the registers of its result and of those parameters that are not given.

    The native code takes those parameters for so many scalars.
    """
    module, out, slots = context.module, context.out, list[int]()
    found = module.functions[function]
    arguments: list[Value] = []
    for at, parameter in enumerate(found.parameters):
        if (value := given[at] if at < len(given) else None) is None:
            value = out.variable(len(context.shapes.leaves(parameter.type)))
            slots += value
        arguments.append(value)
    if any(given) or any(map(context.is_own, (id for e in module.code(function) for id in e.args))):
        context.facts.element_access = context.facts.element_access or each
    if len(slots) != count:
        raise context.refusal(found.head, "as a callback with these parameters")
    label, results = out.fresh()[0], out.variable(len(context.shapes.leaves(found.head.type)))
    context.callbacks.append((label, function, arguments, results))
    return label, [*slots, *results]


@lowers("OpCooperativeMatrixLengthKHR")
def _length(context: Context, each: Instruction) -> Value | None:
    return [context.out.constant(U32, len(context.shapes.leaves(each.args[0])))]


@lowers("OpCooperativeMatrixGetCoordinateEXT")
def _coordinate(context: Context, each: Instruction) -> Value | None:
    matrix, index = each.args
    return _emit(
        context, "Coordinate", each, [context.one(index)], _shape(_matrix(context, matrix))
    )


@lowers(matrices.MULTIPLY)
def _multiply(context: Context, each: Instruction) -> Value | None:
    a, b, c, *how = each.args
    if len({_matrix(context, id).scope for id in (a, b, c, each.result)}) > 1 or (
        _shape(_matrix(context, c)) != _shape(_matrix(context, each.result))
    ):
        raise context.refusal(each, "on matrices that do not fit together")
    inputs = [register for id in (a, b, c) for register in context.registers(id)]
    shapes = [number for id in (a, b, each.result) for number in _shape(_matrix(context, id))]
    immediates = *shapes, _mask(how, _OPERANDS), context.scalar_of(b), context.scalar_of(c)
    return _emit(context, "MultiplyMatrices", each, inputs, immediates, context.scalar_of(a))


def _rearranged(context: Context, each: Instruction, elements: Registers) -> Registers:
    before, after = _matrix(context, each.args[0]), context.shapes.matrix(each.type)
    is_transposed = "Transpose" in each.op or any(
        "Transpose" in note.args[1] for note in context.module.annotations.get(each.result, ())
    )
    if before.use == after.use and not is_transposed:
        return elements
    immediates = *_shape(after), *_shape(before), is_transposed
    return _emit(context, "Rearrange", each, elements, immediates)


@lowers("OpCooperativeMatrixConvertNV", "OpCooperativeMatrixTransposeNV")
def _change_use(context: Context, each: Instruction) -> Value | None:
    elements = context.registers(each.args[0])
    if context.scalar_of(each.args[0]) != context.shapes.scalar(each.type):
        raise context.refusal(each, "between two types of component")
    return _rearranged(context, each, elements)


_BY_ELEMENT = {f"Op{name}": HANDLERS[f"Op{name}"] for name in _CONVERSIONS.split()}


@lowers(*_BY_ELEMENT)
def _convert(context: Context, each: Instruction) -> Value | None:
    """A conversion of a matrix may also change its use."""
    made = _BY_ELEMENT[each.op](context, each)
    if context.module[each.type].op != MATRIX:
        return made
    assert isinstance(made, list)
    return _rearranged(context, each, made)


@lowers(matrices.PER_ELEMENT)
def _per_element(context: Context, each: Instruction) -> Value | None:
    matrix, function, *rest = each.args
    operands = [matrix, *(id for id in rest if context.module.type_of(id).op == MATRIX)]
    given = [None if id in operands else context.value(id) for id in rest]
    label, slots = _routine(context, each, function, 2 + len(operands), [None, None, None, *given])
    inputs = [register for id in operands for register in context.registers(id)]
    if len({_shape(_matrix(context, id)) for id in (*operands, each.result)}) > 1:
        raise context.refusal(each, "on matrices that do not fit together")
    immediates = *_shape(_matrix(context, matrix)), len(operands), label, _NO_ROUTINE
    return _emit(context, "PerElement", each, inputs + slots, immediates)


@lowers(matrices.REDUCE)
def _reduce(context: Context, each: Instruction) -> Value | None:
    matrix, how, function = each.args
    label, slots = _routine(context, each, function, 2)
    shapes = *_shape(context.shapes.matrix(each.type)), *_shape(_matrix(context, matrix))
    immediates = *shapes, _mask([how], _REDUCTIONS), label, _NO_ROUTINE
    return _emit(context, "ReduceMatrix", each, [*context.registers(matrix), *slots], immediates)


@lowers(*matrices.TRANSFERS)
def _transfer(context: Context, each: Instruction) -> Value | None:
    """native/interpreter/matrix_transfers.cpp names the operands and the immediates."""
    module, transfer = context.module, matrices.transfer_of(context.module, each)
    pointer, tensor, matrix = context.pointer(transfer.pointer), transfer.tensor, transfer.matrix
    unit, lanes, routines, slots = matrix.bytes, 0, [_NO_ROUTINE] * 2, list[int]()
    if tensor:
        operands = [r for id in (tensor.layout, tensor.view) if id for r in context.registers(id)]
        for at, function in enumerate((tensor.decode, tensor.vector_decode)):
            if function:
                routines[at], own = _routine(context, each, function, 1 + 2 * tensor.rank)
                slots += own
        if tensor.decode:
            unit = min(block_sizes(module, tensor.decode))
        if tensor.vector_decode:
            lanes = len(context.shapes.leaves(module[tensor.vector_decode].type))
    elif transfer.stride and transfer.stride.startswith("%"):
        operands, unit = [context.one(transfer.stride)], element_bytes(module, transfer)
    else:
        raise context.refusal(each, "without a stride")
    held = context.registers(transfer.object) if transfer.object else ()
    inputs = pointer.dynamic, *operands, *held, *slots
    head = pointer.object, pointer.offset, transfer.alignment, unit, *_shape(matrix)
    sizes = transfer.is_column_major, len(operands), lanes
    immediates = *head, *sizes, *_tensor_type(transfer), *routines
    type = context.shapes.scalar(matrix.component)
    if not transfer.is_store:
        made = _emit(context, "LoadMatrix", each, inputs, immediates)
        if not (tensor and tensor.decode and len(block_sizes(module, tensor.decode)) > 1):
            return made
        return [context.op("Doubt", type, x, context.out.constant(BOOL, 1)) for x in made]
    memory.note_store(context, pointer, matrix.bytes)
    context.out.emit("StoreMatrix", type, (), inputs, immediates)
    return None


def _tensor_type(transfer: Transfer) -> tuple[int, ...]:
    if not (tensor := transfer.tensor):
        return (0,) * (4 + MAX_RANK)
    order = (*tensor.permute, *(0,) * MAX_RANK)[:MAX_RANK]
    clamp = CLAMP_MODES.index(tensor.clamp)
    return tensor.rank, clamp, len(tensor.permute), tensor.view_has_dims, *order
