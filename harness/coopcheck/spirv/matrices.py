"""Cooperative-matrix types, and the operands of the instructions that load and store them."""

from dataclasses import dataclass

from coopcheck.base.errors import SourceError
from coopcheck.model.capabilities import Scope, Use
from coopcheck.numerics.addressing.access import CLAMP_MODES, Axes, Clamp
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.types import bits_of, integer, scalar_name

MATRIX = "OpTypeCooperativeMatrixKHR"
MULTIPLY = "OpCooperativeMatrixMulAddKHR"
PER_ELEMENT = "OpCooperativeMatrixPerElementOpNV"
REDUCE = "OpCooperativeMatrixReduceNV"
LOAD_TENSOR = "OpCooperativeMatrixLoadTensorNV"
STORE_TENSOR = "OpCooperativeMatrixStoreTensorNV"
LOAD = "OpCooperativeMatrixLoadKHR"
STORE = "OpCooperativeMatrixStoreKHR"
TRANSFERS = (LOAD_TENSOR, STORE_TENSOR, LOAD, STORE)

_USES: dict[int, Use] = {0: "a", 1: "b", 2: "accumulator"}
_SCOPES: dict[int, Scope] = {2: "workgroup", 3: "subgroup"}


class UnknownConstantError(SourceError):
    """Part of a type that specialization left open, or gave a value with no meaning."""


@dataclass(frozen=True)
class Matrix:
    component: str  # the id of its type
    name: str  # f16 and so on
    bytes: int
    scope: Scope
    rows: int
    columns: int
    use: Use

    def __str__(self) -> str:
        use = self.use if self.use == "accumulator" else f"{self.use.upper()} matrix"
        return f"{self.rows}x{self.columns} {self.name} {use} at {self.scope} scope"


@dataclass(frozen=True)
class TensorOperands:
    """The operands that only a tensor load or store has."""

    layout: str
    rank: int
    clamp: Clamp
    view: str | None
    view_has_dims: bool
    permute: Axes  # empty without a view
    decode: str | None
    vector_decode: str | None


@dataclass(frozen=True)
class Transfer:
    instruction: Instruction
    matrix: Matrix
    is_store: bool
    pointer: str
    object: str | None  # what is stored, or what a clipped load keeps
    tensor: TensorOperands | None = None
    stride: str | None = None  # this and the next are for the KHR forms
    is_column_major: bool = False

    @property
    def verb(self) -> str:
        return "store" if self.is_store else "load"

    @property
    def alignment(self) -> int:
        line = self.matrix.rows if self.is_column_major else self.matrix.columns
        return 16 if self.tensor else min(16, line * self.matrix.bytes)


def _constant(module: Module, id: str, what: str, allowed: range) -> int:
    value = integer(module, id)
    if value is None or value not in allowed:
        state = "cannot be evaluated" if value is None else f"cannot be {value}"
        name = f" ({module.name(id)})" if id in module.names else ""
        raise UnknownConstantError(f"{module.file}: {what}{name} {state}")
    return value


def matrix_of(module: Module, type: str) -> Matrix:
    component, scope, rows, columns, use = module[type].args
    return Matrix(
        component,
        scalar_name(module, component),
        max(1, bits_of(module, component) // 8),
        _SCOPES[_constant(module, scope, "a matrix's scope", range(2, 4))],
        _constant(module, rows, "a matrix's number of rows", range(1, 2**16)),
        _constant(module, columns, "a matrix's number of columns", range(1, 2**16)),
        _USES[_constant(module, use, "a matrix's use", range(3))],
    )


def rank_of(module: Module, type: str) -> int:
    """Returns the number of dimensions of a tensor layout or a view."""
    return _constant(module, module[type].args[0], "a tensor's rank", range(1, 6))


def transfer_of(module: Module, each: Instruction) -> Transfer:
    is_store, (pointer, *rest) = each.op in (STORE, STORE_TENSOR), each.args
    held = None if each.op == LOAD else rest.pop(0)
    matrix = matrix_of(module, module[held].type if held else each.type)
    if each.op in (LOAD_TENSOR, STORE_TENSOR):
        return Transfer(each, matrix, is_store, pointer, held, _tensor(module, rest))
    order = _constant(module, rest[0], "a matrix's memory layout", range(2))
    stride = rest[1] if len(rest) > 1 else None
    return Transfer(each, matrix, is_store, pointer, held, None, stride, bool(order))


def _tensor(module: Module, operands: list[str]) -> TensorOperands:
    # The last mask names the operands that follow it.
    at = max(index for index, word in enumerate(operands) if not word.startswith("%"))
    named = dict(zip(operands[at].split("|"), operands[at + 1 :], strict=False))
    layout = module.type_of(operands[0])
    has_dims, permute = False, list[int]()
    if view := named.get("TensorView"):
        _, flag, *axes = module.type_of(view).args
        has_dims = bool(_constant(module, flag, "a view's hasDimensions", range(2)))
        permute = [_constant(module, id, "a view's permutation", range(len(axes))) for id in axes]
    return TensorOperands(
        operands[0],
        rank_of(module, layout.result),
        CLAMP_MODES[_constant(module, layout.args[1], "a clamp mode", range(len(CLAMP_MODES)))],
        view,
        has_dims,
        tuple(permute),
        named.get("DecodeFunc"),
        named.get("DecodeVectorFunc"),
    )


def callbacks_of(module: Module, each: Instruction) -> list[str]:
    if each.op not in (LOAD_TENSOR, PER_ELEMENT, REDUCE):
        return []
    return [id for id in each.args if id in module.functions]
