"""Reads a reference formula backwards, to find which input values an element depends on.

The formula is parsed as a Python expression. A mask of output elements is passed down the tree, and
each operation turns it into a mask of its operands' elements. For an operation that only moves
values, such as a transpose or a slice, no rule is written by hand: it is evaluated on an array of
indices, which shows where each element came from.
"""

import ast
import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.expression import ExpressionError
from coopcheck.numerics.formula import compute

_MOVING = "reshape transpose swapaxes flip roll repeat tile concatenate stack pad tril triu"
_REDUCING = "sum max min mean"
_ALONG = "softmax cumsum"
_HOLE = "hole_"


@dataclass(frozen=True)
class ArrayView:
    """An array that only rearranges one input."""

    name: str
    indices: Array  # into the input, flattened


@dataclass(frozen=True)
class Product:
    """Arrays of (batch, row, column). `places` are flat indices into the output."""

    left: ArrayView
    right: ArrayView
    places: Array
    texts: tuple[str, str]


class Structure:
    def __init__(self, text: str, arrays: Mapping[str, Array], sizes: Mapping[str, float]) -> None:
        self._root = ast.parse(f"({text}\n)", mode="eval").body
        self._arrays, self._sizes = arrays, sizes

    def needs(self, shape: tuple[int, ...], elements: Array) -> dict[str, Array]:
        """For each input, a mask of the values that these elements of the output depend on."""
        mask = np.zeros(shape, bool)
        mask.flat[elements] = True
        found: dict[str, Array] = {}
        root = self._value(self._root)
        mask = (
            mask.reshape(root.shape) if root.size == mask.size else _unbroadcast(mask, root.shape)
        )
        for name, needed in self._needs(self._root, mask):
            found[name] = found.get(name, False) | needed
        return found

    def product(self) -> Product | None:
        """Returns the formula as one matrix product, if it is one apart from rearrangements."""
        node, outer = self._chain(self._root)
        if not (operands := _factors(node)):
            return None
        (left, a), (right, b) = map(self._chain, operands)
        if not (isinstance(left, ast.Name) and isinstance(right, ast.Name)):
            return None
        a, b = (a[None] if a.ndim == 1 else a), (b[:, None] if b.ndim == 1 else b)
        batches = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (
            np.broadcast_to(x, batches + x.shape[-2:]).reshape(-1, *x.shape[-2:]) for x in (a, b)
        )
        places = np.argsort(outer, axis=None)
        if min(a.min(), b.min()) < 0 or not np.array_equal(
            outer.flat[places], np.arange(outer.size)
        ):
            return None
        if places.size != len(a) * a.shape[1] * b.shape[2]:
            return None
        texts = ast.unparse(operands[0]), ast.unparse(operands[1])
        shape = len(a), a.shape[1], b.shape[2]
        return Product(ArrayView(left.id, a), ArrayView(right.id, b), places.reshape(shape), texts)

    def _chain(self, node: ast.expr) -> tuple[ast.expr, Array]:
        """Returns the node under any moves and roundings, and each element's index in it."""
        parts = self._parts(node)
        if len(parts) == 1 and _function(node) in COMPONENTS:
            return self._chain(parts[0])
        if len(parts) == 1 and _moves(node):
            leaf, inner = self._chain(parts[0])
            moved = self._moved(node, 0)
            return leaf, np.where(moved < 0, -1, inner.ravel()[moved])
        value = self._value(node)
        return node, np.arange(value.size).reshape(value.shape)

    def _needs(self, node: ast.expr, mask: Array) -> Iterator[tuple[str, Array]]:
        if isinstance(node, ast.Name) and node.id in self._arrays:
            yield node.id, mask
        for at, part in enumerate(self._parts(node)):
            yield from self._needs(part, self._needed_of(node, at, self._value(part).shape, mask))

    def _needed_of(self, node: ast.expr, at: int, shape: tuple[int, ...], mask: Array) -> Array:
        name = _function(node)
        if operands := _factors(node):
            a, b = (self._value(each).shape for each in operands)
            is_left = self._parts(node)[at] is operands[0]
            mask = mask[..., None] if len(b) == 1 else mask
            mask = mask[..., None, :] if len(a) == 1 else mask
            lines = mask.any(axis=-1 if is_left else -2, keepdims=True)
            whole = lines.any() if len(shape) == 1 else _unbroadcast(lines, shape)
            return np.broadcast_to(whole, shape)
        if name in (*_REDUCING.split(), *_ALONG.split()):
            axis = self._axis(node, -1 if name == "softmax" else None)
            if name in _ALONG.split():
                mask = np.asarray(mask.any(axis, keepdims=True))
            kept = np.zeros(shape).sum(axis, keepdims=True).shape
            return np.broadcast_to(np.reshape(mask, kept), shape)
        if isinstance(node, ast.Subscript) and self._parts(node)[at] is not node.value:
            return np.zeros(shape, bool)  # an index is no operand
        if _moves(node):
            needed, moved = np.zeros(shape, bool), self._moved(node, at)[mask]
            needed.flat[moved[moved >= 0]] = True
            return needed
        return np.broadcast_to(_unbroadcast(mask, shape), shape)

    def _moved(self, node: ast.expr, at: int) -> Array:
        """Returns the flat index of each element in the operand number `at`, or -1 if it is not
        there.
        """
        node = copy.deepcopy(node)
        holes = {}
        for number, part in enumerate(
            self._parts(node)[: 1 if isinstance(node, ast.Subscript) else None]
        ):
            value = self._value(part)
            # The chosen operand holds each element's own index plus one, and the others hold 0.
            indices = np.arange(1, value.size + 1).reshape(value.shape)
            holes[f"{_HOLE}{number}"] = indices if number == at else np.zeros_like(indices)
            _Replace(part, ast.Name(f"{_HOLE}{number}")).visit(node)
        moved = compute(ast.unparse(node), {**self._arrays, **holes}, self._sizes)
        return np.asarray(moved - 1, int)

    def _parts(self, node: ast.AST) -> list[ast.expr]:
        """The operands that hold an input."""
        found = []
        for child in ast.iter_child_nodes(node):
            is_method = isinstance(node, ast.Call) and child is node.func
            if is_method and isinstance(child, ast.Name):
                continue
            if is_method or isinstance(child, ast.List | ast.Tuple | ast.keyword | ast.Slice):
                found += self._parts(child)
            elif isinstance(child, ast.expr) and any(map(self._is_input, ast.walk(child))):
                found.append(child)
        return found

    def _is_input(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in self._arrays

    def _axis(self, node: ast.expr, default: int | None) -> int | tuple[int, ...] | None:
        assert isinstance(node, ast.Call)
        given = [each.value for each in node.keywords if each.arg == "axis"]
        given += [each for each in node.args if not any(map(self._is_input, ast.walk(each)))]
        return tuple(self._value(given[0]).ravel().tolist()) if given else default

    def _value(self, node: ast.expr) -> Array:
        return compute(ast.unparse(node), self._arrays, self._sizes)


class _Replace(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if node is self._old else self.generic_visit(node)


def guess_formula(expected: Array, arrays: Mapping[str, Array]) -> str | None:
    """Finds a copy, a transpose or a product that gives a reference which came as numbers."""
    forms = {
        name: [name, f"{name}.mT"] if array.ndim > 1 else [name] for name, array in arrays.items()
    }
    pairs = (product(forms[a], forms[b]) for a, b in permutations(forms, 2))
    for text in (
        *(t for each in forms.values() for t in each),
        *(f"{a} @ {b}" for p in pairs for a, b in p),
    ):
        with suppress(ExpressionError):
            values = compute(text, arrays, {}).ravel()
            slack = 2.0**-8 * np.abs(expected).max()
            if values.size == expected.size and np.allclose(values, expected.ravel(), 0, slack):
                return text
    return None


def _function(node: ast.expr) -> str | None:
    if not isinstance(node, ast.Call):
        return None
    return node.func.attr if isinstance(node.func, ast.Attribute) else ast.unparse(node.func)


def _moves(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript | ast.Attribute) or _function(node) in _MOVING.split()


def _factors(node: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        return node.left, node.right
    if isinstance(node, ast.Call) and _function(node) == "matmul":
        first = (
            node.func.value
            if len(node.args) == 1 and isinstance(node.func, ast.Attribute)
            else node.args[0]
        )
        return first, node.args[-1]
    return None


def _unbroadcast(mask: Array, shape: tuple[int, ...]) -> Array:
    mask = mask.any(axis=tuple(range(mask.ndim - len(shape))))
    axes = tuple(
        axis - len(shape)
        for axis, n in enumerate(shape)
        if n == 1 and len(shape) - axis <= mask.ndim
    )
    return np.asarray(mask.any(axis=axes, keepdims=True))
