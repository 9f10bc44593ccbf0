"""Converts between a table of values and the bytes of a block, in the shader's own layout."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from coopcheck.base.components import COMPONENTS
from coopcheck.base.expression import ExpressionError, Number, evaluate
from coopcheck.spirv.module import Module
from coopcheck.spirv.types import integer, offset_of, scalar_name, size_of, stride_of

_ADDRESS = re.compile(r"&\s*(.*?)\s*(?:\+(.*))?")


class Address(NamedTuple):
    buffer: str
    offset: int  # in bytes

    @classmethod
    def parse(cls, text: str, sizes: Mapping[str, Number], buffers: Collection[str]) -> "Address":
        """Parses "&NAME" or "&NAME + BYTES"."""
        found = _ADDRESS.fullmatch(text)
        if not found or found[1] not in buffers:
            raise ExpressionError(f'{text!r} must be "&" and one of {", ".join(buffers)}')
        if not isinstance(offset := evaluate(found[2] or 0, sizes), int):
            raise ExpressionError(f"{text!r} must add a whole number of bytes")
        return cls(found[1], offset)

    def __str__(self) -> str:
        return f"&{self.buffer} + {self.offset}" if self.offset else f"&{self.buffer}"


@dataclass(frozen=True)
class Part:
    """A block, or anything inside it."""

    module: Module
    type: str
    name: str = ""
    offset: int = 0
    # In a matrix: the bytes from column to column, and from row to row.
    matrix_steps: tuple[int, int] | None = None

    @property
    def op(self) -> str:
        return self.module[self.type].op

    @property
    def is_scalar(self) -> bool:
        return self.op in ("OpTypeInt", "OpTypeFloat", "OpTypePointer", "OpTypeBool")

    @property
    def scalar(self) -> str:
        return scalar_name(self.module, self.type)

    @property
    def size(self) -> int:
        return size_of(self.module, self.type)

    def parts(self, open_length: int = 0) -> dict[str, "Part"]:
        module, args = self.module, self.module[self.type].args
        if self.op == "OpTypeStruct":
            members = map(self._member, range(len(args)))
            return {each.name.rpartition(".")[2]: each for each in members}
        if self.is_scalar:
            return {}
        stride = stride_of(module, self.type)
        if self.op in ("OpTypeVector", "OpTypeMatrix"):
            count = int(args[1])
            stride = self.matrix_steps[self.op == "OpTypeVector"] if self.matrix_steps else stride
        else:
            count = (integer(module, args[1]) or 0) if self.op == "OpTypeArray" else open_length
        return {str(i): self._inner(args[0], str(i), i * stride) for i in range(count)}

    def _inner(self, type: str, name: str, offset: int) -> "Part":
        name = f"{self.name}.{name}".lstrip(".")
        return replace(self, type=type, name=name, offset=self.offset + offset)

    def _member(self, index: int) -> "Part":
        module, struct = self.module, self.type
        name = module.member_names.get((struct, index)) or str(index)
        inner = self._inner(module[struct].args[index], name, offset_of(module, struct, index))
        if not (stride := module.number(struct, "MatrixStride", index)):
            return replace(inner, matrix_steps=None)
        scalar = inner.type
        while module[scalar].op != "OpTypeFloat":
            scalar = module[scalar].args[0]
        steps = stride, size_of(module, scalar)
        is_row_major = module.decoration(struct, "RowMajor", index) is not None
        return replace(inner, matrix_steps=steps[::-1] if is_row_major else steps)


@dataclass
class LaidOut:
    memory: bytearray
    addresses: dict[int, Address] = field(default_factory=dict)  # by their place in the memory


def lay_out(
    block: Part, given: Any, sizes: Mapping[str, Number], buffers: Collection[str]
) -> LaidOut:
    """`given` is a table by name, or a list in order; and so for each member that has members."""
    laid = LaidOut(bytearray(block.size))
    for part, value in _scalars(block, given):
        try:
            if _is_address(value):
                if part.size != 8:
                    raise ExpressionError(f"{value!r} needs a member of 8 bytes")
                laid.addresses[part.offset] = Address.parse(value, sizes, buffers)
            number = 0 if _is_address(value) else evaluate(value, sizes)
        except ExpressionError as error:
            raise ExpressionError(f"{part.name}: {error}") from error
        encoded = bytes(8) if _is_address(value) else _encoded(part, number, value)
        laid.memory.extend(bytes(max(0, part.offset + len(encoded) - len(laid.memory))))
        laid.memory[part.offset : part.offset + len(encoded)] = encoded
    return laid


def read_out(part: Part, memory: bytes, addresses: Mapping[int, Address]) -> Any:
    """What `lay_out` takes. A struct whose members have no names becomes a list."""
    if part.size == 8 and part.offset in addresses and part.op != "OpTypeStruct":
        return str(addresses[part.offset])
    if part.is_scalar:
        dtype = COMPONENTS.get(part.scalar, COMPONENTS["u64"]).dtype
        value = np.frombuffer(memory[part.offset :][:8].ljust(8, b"\0"), dtype, 1).item()
        return 0 if part.op == "OpTypePointer" else value
    values = {key: read_out(each, memory, addresses) for key, each in part.parts().items()}
    return list(values.values()) if all(map(str.isdecimal, values)) else values


def _is_address(value: object) -> bool:
    return isinstance(value, str) and value.startswith("&")


def _scalars(part: Part, value: Any) -> Iterator[tuple[Part, Any]]:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if part.is_scalar or _is_address(value):
        yield part, value
        return
    for pair in _paired(part, value):
        yield from _scalars(*pair)


def _paired(whole: Part, given: Any) -> list[tuple[Part, Any]]:
    parts = whole.parts(len(given) if isinstance(given, list | tuple) else 0)
    where = whole.name or "the shader"
    if isinstance(given, Mapping) and list(given) == list(map(str, range(len(parts)))):
        given = list(given.values())
    if isinstance(given, Mapping):
        first, *others = parts.values() or [whole]
        if parts and not others and first.op == "OpTypeStruct" and parts.keys().isdisjoint(given):
            return [(first, given)]  # a block around one struct
        for key in sorted(map(str, given.keys() - parts.keys())):
            hint = ", ".join(difflib.get_close_matches(key, parts, 1) or parts)
            raise ExpressionError(f"{where} has no member {key}; it has {hint}")
        if missing := [part.name for key, part in parts.items() if key not in given]:
            raise ExpressionError(f"no value for {', '.join(missing)}")
        given = [given[key] for key in parts]
    if not isinstance(given, list | tuple) or len(given) != len(parts):
        names = f": {', '.join(parts)}" if whole.op == "OpTypeStruct" else ""
        raise ExpressionError(f"{where} needs {len(parts) or 'a list of'} values{names}")
    return list(zip(parts.values(), given, strict=True))


def _encoded(part: Part, number: object, given: object) -> bytes:
    name = part.scalar
    try:
        if isinstance(number, int) and (part.op == "OpTypeInt" or (name, number) == ("pointer", 0)):
            return number.to_bytes(part.size, "little", signed=name.startswith("s"))
        if isinstance(number, int | float) and part.op == "OpTypeFloat":
            with np.errstate(over="ignore"):
                return np.array(float(number), COMPONENTS[name].dtype).tobytes()
    except OverflowError:
        pass
    wanted = 'a buffer reference, so give "&BUFFER" or 0' if name == "pointer" else name
    raise ExpressionError(f"{part.name} is {wanted}, not {given!r:.60}")
