"""Rewrites the instructions that compute with matrices."""

from collections.abc import Callable
from functools import cache
from math import gcd
from typing import get_args

from harness.engines.twin.workshop import RefusalError, Workshop
from harness.model.capabilities import Use
from harness.spirv import matrices
from harness.spirv.matrices import Matrix
from harness.spirv.module import Instruction

CHUNK = 16

_CONVERSIONS = ("FConvert", "SConvert", "UConvert", "ConvertFToU", "ConvertFToS", "ConvertSToF")
_ELEMENTWISE = {
    f"Op{name}"
    for name in (
        *_CONVERSIONS,
        *("ConvertUToF", "Bitcast", "FNegate", "SNegate", "FAdd", "FSub", "FMul", "FDiv"),
        *("IAdd", "ISub", "IMul", "SDiv", "UDiv"),
    )
}
_UNCHANGED = {
    f"Op{name}"
    for name in (
        *("Load", "Phi", "Select", "CopyObject", "CopyLogical", "Undef", "FunctionCall"),
        *("CompositeExtract", "CompositeInsert", "CompositeConstructReplicateEXT"),
    )
}
_REDUCTIONS = {"Row": "ROW", "Column": "COLUMN", "2x2": "SQUARES"}


def use_number(matrix: Matrix) -> int:
    return get_args(Use).index(matrix.use)


class Arithmetic:
    def __init__(self, shop: Workshop) -> None:
        self._shop, self._module = shop, shop.module
        self._f32 = shop.type("Float", 32)
        self._combiner = cache(self._make_combiner)

    def rewrite(self, each: Instruction) -> str | None:
        """The id of the result; None for an instruction that arrays can keep."""
        shop, result = self._shop, self._shop.matrices[each.type]
        if each.op in _UNCHANGED:
            return None
        if self._module.decoration(each.result, "CooperativeMatrixTransposeEXT") is not None:
            raise RefusalError.of(each, "with CooperativeMatrixTransposeEXT")
        if each.op == "OpCompositeConstruct":
            return shop.emit(each.op, each.type, *each.args * shop.length(result))
        if each.op == matrices.MULTIPLY:
            return self._multiply(each, result)
        if each.op == matrices.PER_ELEMENT:
            return self._per_element(each, result)
        if each.op == matrices.REDUCE:
            modes = {_REDUCTIONS[mode]: True for mode in each.args[1].split("|")}
            combine = self._combiner(each.args[2])
            return self._rearranged(each.args[0], self._of(each.args[0]), result, modes, combine)
        if each.op == "OpCooperativeMatrixTransposeNV":
            converted = self._recast(each.args[0], result.component)
            return self._rearranged(converted, self._of(each.args[0]), result, {"TRANSPOSE": True})
        return self._elementwise(each, result)

    def words(self, matrix: str) -> str:
        return self.map(self._shop.u32, self._shop.word, matrix)

    def from_words(self, words: str, component: str) -> str:
        return self.map(component, lambda word: self._shop.from_word(word, component), words)

    def map(self, component: str, function: Callable[..., str], *arrays: str) -> str:
        """Unrolled, so that the arrays can stay in registers."""
        shop, module = self._shop, self._module
        types = [module.type_of(array) for array in arrays]
        matrix = shop.matrices.get(types[0].result)
        length = shop.length(matrix) if matrix else int(module[types[0].args[1]].args[0])
        pairs = list(zip(types, arrays, strict=True))
        parts = [
            function(*(shop.emit("OpCompositeExtract", t.args[0], array, i) for t, array in pairs))
            for i in range(length)
        ]
        return shop.emit("OpCompositeConstruct", shop.array(component, length), *parts)

    def _of(self, value: str) -> Matrix:
        return self._shop.matrices[self._module[value].type]

    def _elementwise(self, each: Instruction, result: Matrix) -> str:
        shop, op, operands, scalars = self._shop, each.op, each.args, []
        if op == "OpMatrixTimesScalar":
            op, operands, scalars = "OpFMul", each.args[:1], each.args[1:]
            op = op if self._is_float(result.component) else "OpIMul"
        elif op == "OpCooperativeMatrixConvertNV":
            op = "OpBitcast"
        if op not in _ELEMENTWISE:
            raise RefusalError.of(each, "on a matrix")

        def compute(*parts: str) -> str:
            return shop.emit(op, result.component, *parts, *scalars)

        made, source = self.map(result.component, compute, *operands), self._of(operands[0])
        if source.use != result.use and shop.settings.otherwise:
            return self._rearranged(made, source, result, {})
        return made

    def _is_float(self, type: str) -> bool:
        return self._module[type].op == "OpTypeFloat"

    def _recast(self, matrix: str, component: str) -> str:
        return self.map(component, lambda part: self._converted(part, component), matrix)

    def _converted(self, value: str, type: str) -> str:
        """Between floats, or between integers."""
        shop, old, new = self._shop, self._module.type_of(value), self._module[type]
        if old.args == new.args:
            return value
        if self._is_float(type):
            return shop.emit("OpFConvert", type, value)
        return shop.from_word(shop.word(value, is_signed=old.args[1] == "1"), type)

    def _multiply(self, each: Instruction, result: Matrix) -> str:
        shop, flags = self._shop, "".join(each.args[3:])
        a, b, _ = operands = [self._of(id) for id in each.args[:3]]
        kinds = {self._is_float(matrix.component) for matrix in (*operands, result)}
        if len(kinds) > 1:
            raise RefusalError.of(each, "of integers with floats")
        floats, bits = kinds.pop(), 8 * result.bytes
        defines: dict[str, object] = {
            **shop.team(result, a.rows * a.columns + b.rows * b.columns),
            "M": a.rows,
            "N": b.columns,
            "K": a.columns,
            "CHUNK": gcd(a.columns, CHUNK),
            "FLOATS": floats,
            "HALF_SUM": result.name == "f16",
        }
        if "Saturating" in flags:
            lowest = -(2 ** (bits - 1)) if "MatrixResultSigned" in flags else 0
            limits = {"LOWEST": f"{lowest}l", "HIGHEST": f"{lowest + 2**bits - 1}l"}
            defines |= {"SATURATED": "int" if lowest else "uint", **limits}

        def widened(matrix: str, letter: str) -> str:
            def widen(part: str) -> str:
                part = self._converted(part, self._f32) if floats else part
                return shop.word(part, is_signed=f"Matrix{letter}Signed" in flags)

            return self.map(shop.u32, widen, matrix)

        def narrow(word: str) -> str:
            value = shop.from_word(word, self._f32 if floats else result.component)
            return self._converted(value, result.component)

        multiply = shop.functions("multiply", defines)["multiply"]
        product = shop.call(multiply, *map(widened, each.args[:3], "ABC"))
        return self.map(result.component, narrow, product)

    def _rearranged(
        self, value: str, source: Matrix, result: Matrix, how: dict[str, bool], combine: str = ""
    ) -> str:
        shop, count = self._shop, source.rows * source.columns
        defines = {
            **shop.team(source, count + max(source.rows, source.columns)),
            "M": source.rows,
            "N": source.columns,
            "SOURCE_USE": use_number(source),
            "P": result.rows,
            "Q": result.columns,
            "USE": use_number(result),
            **how,
        }
        hooks = {"combine": combine} if combine else {}
        rearrange = shop.functions("rearrange", defines, **hooks)["rearrange"]
        return self.from_words(shop.call(rearrange, self.words(value)), result.component)

    def _make_combiner(self, callback: str) -> str:
        shop, type = self._shop, self._module[callback].type
        with shop.function(shop.u32, shop.u32, shop.u32) as (hook, *words):
            combined = shop.call(callback, *(shop.from_word(word, type) for word in words))
            shop.do("OpReturnValue", shop.word(combined))
        return hook

    def _per_element(self, each: Instruction, result: Matrix) -> str:
        shop, module, (matrix, callback, *operands) = self._shop, self._module, each.args
        held = []  # the further operands reach the hook in private variables
        for operand in operands:
            held.append(shop.variable("Private", module[operand].type))
            shop.do("OpStore", held[-1], operand)
            if module.type_of(operand).op == "OpTypePointer":
                module.decorate(held[-1], "AliasedPointer")

        types = shop.parameter_types(callback)
        with shop.function(*[shop.u32] * 5) as (hook, place, *words):
            arguments = [shop.from_word(*pair) for pair in zip(words, types, strict=False)]
            for operand, variable, type in zip(operands, held, types[3:], strict=True):
                if module[operand].type in shop.matrices:
                    pointer = shop.type("Pointer", "Private", type)
                    variable = shop.emit("OpAccessChain", pointer, variable, place)
                arguments.append(shop.emit("OpLoad", type, variable))
            shop.do("OpReturnValue", shop.word(shop.call(callback, *arguments)))

        shape = {"M": result.rows, "N": result.columns, "USE": use_number(result)}
        apply = shop.functions("per_element", shop.team(result) | shape, apply=hook)["per_element"]
        return self.from_words(shop.call(apply, self.words(matrix)), result.component)
