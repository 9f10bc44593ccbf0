"""Lays a case's push constants out as the shader declares them."""

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.base.components import COMPONENTS
from harness.base.expression import ExpressionError, Number, evaluate
from harness.model.buffers import round_up
from harness.model.kind import ParameterError
from harness.spirv.interface import Moves, push_variable
from harness.spirv.module import Module
from harness.spirv.types import integer, pointee, scalar_name, size_of, steps

MAX_BYTES = 4096


@dataclass(frozen=True)
class Push:
    words: tuple[int, ...] = ()
    addresses: tuple[str, ...] = ()  # the buffers whose addresses are among the words
    moved: Moves = ()  # unused: every member stays where the shader has it
    places: tuple[int, ...] = ()  # of those addresses, in bytes


@dataclass(frozen=True)
class _Member:
    name: str
    type: str
    offset: int


def push_of(
    module: Module, entry: str, given: Any, sizes: dict[str, Number], buffers: Collection[str]
) -> Push:
    """`given` is a table by name, or a list in order. "&NAME" is a buffer's address."""
    if not (variable := push_variable(module, entry)):
        return Push()
    block = _Member("", pointee(module, variable), 0)
    if (size := size_of(module, block.type)) > MAX_BYTES:
        raise ParameterError("push", f"the shader has {size:,} bytes; the limit is {MAX_BYTES:,}")
    memory, pointers = bytearray(round_up(size, 4)), {}
    for member, value in _scalars(module, block, {} if given is None else given):
        if not _is_address(value):
            encoded = _encoded(module, member, value, sizes)
            memory[member.offset : member.offset + len(encoded)] = encoded
        elif value[1:] in buffers and size_of(module, member.type) == 8:
            pointers[member.offset] = value[1:]
        else:
            cause = f"{value!r} must name one of {', '.join(buffers)}, for a member of 8 bytes"
            raise ParameterError("push", f"{member.name}: {cause}")
    words = np.frombuffer(memory, "<u4").tolist()
    return Push(tuple(words), tuple(pointers.values()), places=tuple(pointers))


def _is_address(value: object) -> bool:
    return isinstance(value, str) and value.startswith("&")


def _members(module: Module, whole: _Member) -> list[_Member]:
    type = module[whole.type]
    if type.op == "OpTypeStruct":
        names = [module.member_names.get((whole.type, i), str(i)) for i in range(len(type.args))]
    elif type.op in ("OpTypeVector", "OpTypeArray"):
        count = int(type.args[1]) if type.op == "OpTypeVector" else integer(module, type.args[1])
        names = [str(i) for i in range(count or 0)]
    else:
        return []
    found = []
    for index, name in enumerate(names):
        [step] = steps(module, whole.type, [index])
        inner = type.args[index if type.op == "OpTypeStruct" else 0]
        offset = whole.offset + step.offset + step.stride * index
        found.append(_Member(f"{whole.name}.{name}".lstrip("."), inner, offset))
    return found


def _paired(module: Module, whole: _Member, given: Any) -> list[tuple[_Member, Any]]:
    members = {each.name.rpartition(".")[2]: each for each in _members(module, whole)}
    where = whole.name or "the shader"
    if isinstance(given, dict):
        for key in given.keys() - members.keys():
            hint = ", ".join(difflib.get_close_matches(key, members, 1) or members)
            raise ParameterError("push", f"{where} has no member {key}; it has {hint}")
        if missing := [member.name for key, member in members.items() if key not in given]:
            raise ParameterError("push", f"no value for {', '.join(missing)}")
        given = [given[key] for key in members]
    if not isinstance(given, list | tuple) or len(given) != len(members):
        raise ParameterError("push", f"{where} needs {len(members)} values: {', '.join(members)}")
    return list(zip(members.values(), given, strict=True))


def _scalars(module: Module, member: _Member, value: Any) -> Iterator[tuple[_Member, Any]]:
    if _is_address(value) or not _members(module, member):
        yield member, value
        return
    for pair in _paired(module, member, value):
        yield from _scalars(module, *pair)


def _encoded(module: Module, member: _Member, value: Any, sizes: dict[str, Number]) -> bytes:
    name, size = scalar_name(module, member.type), size_of(module, member.type)
    try:
        number = evaluate(value, sizes)
        if isinstance(number, int) and (module[member.type].op == "OpTypeInt" or name == "pointer"):
            if name != "pointer" or number == 0:
                return number.to_bytes(size, "little", signed=name.startswith("s"))
        elif isinstance(number, int | float) and name in (*COMPONENTS, "f64") and "f" in name:
            dtype = COMPONENTS[name].dtype if name in COMPONENTS else np.float64
            with np.errstate(over="ignore"):
                return np.array(float(number), dtype).tobytes()
    except ExpressionError as error:
        raise ParameterError("push", f"{member.name}: {error}") from error
    except OverflowError:
        pass
    wanted = 'a buffer reference, so give "&BUFFER" or 0' if name == "pointer" else name
    raise ParameterError("push", f"{member.name} is {wanted}, not {value!r:.60}")
