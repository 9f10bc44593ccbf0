"""Adds types, constants and code to a module. `tidy` later merges what was declared twice."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from coopcheck.spirv.module import Function, Instruction, Module


class Builder:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.code: list[Instruction] = []  # where `emit` appends
        self._numbers = count()
        self._declared: dict[tuple[str, ...], str] = {}
        self.u32 = self.integers(32)
        self.void = self.type("Void")

    def fresh(self) -> str:
        return f"%new{next(self._numbers)}"

    def require(self, op: str, *words: str) -> None:
        """A capability or an extension."""
        if all(each.args != list(words) for each in self.module.in_preamble(op)):
            self.module.preamble.append(Instruction(op, list(words)))

    def integers(self, bits: int) -> str:
        if bits != 32:
            self.require("OpCapability", f"Int{bits}")
        return self.type("Int", bits, 0)

    def type(self, name: str, *args: object) -> str:
        return self.declare(f"OpType{name}", "", *args)

    def array(self, element: str, length: int) -> str:
        return self.type("Array", element, self.constant(length))

    def constant(self, value: int, type: str = "") -> str:
        return self.declare("OpConstant", type or self.u32, value)

    def variable(self, storage: str, type: str) -> str:
        return self._add("OpVariable", self.type("Pointer", storage, type), [storage])

    def declare(self, op: str, type: str, *args: object) -> str:
        key = (op, type, *map(str, args))
        if key not in self._declared:
            self._declared[key] = self._add(op, type, list(key[2:]))
        return self._declared[key]

    def _add(self, op: str, type: str, args: list[str]) -> str:
        self.module.declarations.append(self._define(op, type, args))
        return self.module.declarations[-1].result

    def _define(self, op: str, type: str, args: Sequence[object]) -> Instruction:
        made = Instruction(op, list(map(str, args)), self.fresh(), type)
        self.module.definitions[made.result] = made
        return made

    def emit(self, op: str, type: str, *args: object) -> str:
        self.code.append(self._define(op, type, args))
        return self.code[-1].result

    def do(self, op: str, *args: object) -> None:
        """An instruction without a result."""
        self.code.append(Instruction(op, list(map(str, args))))

    def call(self, function: str, *arguments: str) -> str:
        return self.emit("OpFunctionCall", self.module[function].type, function, *arguments)

    @contextmanager
    def function(self, result: str, *parameters: str) -> Iterator[list[str]]:
        """Yields its id and its parameters'. The body is one block, and may omit a plain return."""
        head = self._define(
            "OpFunction", result, ["None", self.type("Function", result, *parameters)]
        )
        made = Function(
            head, [self._define("OpFunctionParameter", each, []) for each in parameters]
        )
        self.module.functions[head.result] = made
        outer, self.code = self.code, made.body
        self.emit("OpLabel", "")
        yield [each.result for each in (head, *made.parameters)]
        if self.code[-1].op != "OpReturnValue":
            self.do("OpReturn")
        self.code = outer
