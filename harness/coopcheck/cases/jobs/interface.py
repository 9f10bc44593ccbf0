"""How the author's own kernel is called: its bindings, constants and workgroup counts."""

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from coopcheck.base.errors import ParameterError
from coopcheck.base.expression import Number, evaluated
from coopcheck.model.jobs import Job, Shader

Expression = int | float | str
UNUSED = "-"
MAX_WORDS = 64


@dataclass(frozen=True, kw_only=True)
class Interface:
    KEYS: ClassVar = ("bindings", "push", "addresses", "groups", "constants", "defines", "include")

    shader: str
    buffers: tuple[str, ...]  # the names of the plan's buffers, in its order
    groups: Sequence[Expression]
    bindings: Sequence[str] = ()
    push: Sequence[Expression] = ()
    addresses: Sequence[str] = ()
    constants: Sequence[str] = ()
    defines: Sequence[str] = ()
    include: Sequence[str] = ()

    @classmethod
    def of(cls, case: Any, buffers: tuple[str, ...]) -> "Interface | None":
        """Returns None for a shader that is called like the built-in one that it replaces."""
        given = {key: getattr(case, key) for key in cls.KEYS if getattr(case, key)}
        if given and not case.shader:
            raise ParameterError(next(iter(given)), "needs `shader`, the kernel that it describes")
        if given and "groups" not in given:
            example = '["ceil(n / 16)", "ceil(m / 16)"]'
            raise ParameterError(next(iter(given)), f"needs `groups` too, such as {example}")
        return cls(shader=case.shader, buffers=buffers, **given) if given else None

    def mentions(self, *names: str) -> bool:
        texts = (*self.push, *self.groups, *self.constants, *self.defines)
        return bool(set(re.findall(r"\w+", " ".join(map(str, texts)).lower())) & set(names))

    def job(self, names: Mapping[str, Number], types: Mapping[str, str], **rest: Any) -> Job:
        """`types` are GLSL's names, for macros. Raises ParameterError."""
        constants = dict(self._constant(text, names) for text in self.constants)
        defines = tuple(self._define(text, names, types) for text in self.defines)
        if len(self.push) > MAX_WORDS:
            raise ParameterError("push", f"at most {MAX_WORDS} words")
        bindings = self._bindings()
        return Job(
            shader=Shader(self.shader, defines, folders=tuple(self.include), authored=True),
            push=tuple(_word("push", each, names) for each in self.push),
            groups=self._groups(names),
            constants=tuple(constants.values()),
            constant_ids=tuple(constants),
            bindings=bindings,
            addresses=tuple(bindings.index(self._buffer("addresses", n)) for n in self.addresses),
            **rest,
        )

    def _bindings(self) -> tuple[int, ...]:
        """Buffers that the list leaves out follow it, since a kernel may take their address."""
        listed = [-1 if n == UNUSED else self._buffer("bindings", n) for n in self.bindings]
        if len(listed) > MAX_WORDS or listed.count(len(self.buffers) - 1) > 1:
            raise ParameterError("bindings", f"at most {MAX_WORDS}, with the output only once")
        return (*listed, *(i for i in range(len(self.buffers)) if i not in listed))

    def _buffer(self, key: str, name: str) -> int:
        if name.lower() not in self.buffers:
            known = ", ".join(self.buffers)
            if key == "bindings":
                known += f", {UNUSED} for none"
            raise ParameterError(key, f"no buffer is called {name!r}; there are {known}")
        return self.buffers.index(name.lower())

    def _groups(self, names: Mapping[str, Number]) -> tuple[int, int, int]:
        counts = [_value("groups", each, names) for each in self.groups]
        if len(counts) > 3 or not all(isinstance(n, int) and 0 <= n < 2**32 for n in counts):
            raise ParameterError("groups", f"expected up to three whole numbers, got {counts}")
        x, y, z = map(int, [*counts, 1, 1][:3])
        return x, y, z

    def _constant(self, text: str, names: Mapping[str, Number]) -> tuple[int, int]:
        if not (found := re.fullmatch(r"\s*([0-9]{1,9})\s*=(.+)", text)):
            raise ParameterError("constants", f'expected "ID = EXPRESSION", got {text!r}')
        return int(found[1]), _word("constants", found[2], names)

    def _define(
        self, text: str, names: Mapping[str, Number], types: Mapping[str, str]
    ) -> tuple[str, str]:
        def filled(found: re.Match[str]) -> str:
            return types.get(found[1].strip().lower()) or str(_value("defines", found[1], names))

        name, equals, value = (part.strip() for part in text.partition("="))
        if not re.fullmatch(r"[A-Za-z_]\w*(\(.*\))?", name):
            raise ParameterError("defines", f'expected "NAME" or "NAME=VALUE", got {text!r}')
        return name, re.sub(r"\{([^{}]*)\}", filled, value) if equals else "1"


def _value(key: str, expression: Expression, names: Mapping[str, Number]) -> Number:
    return evaluated(key, "", expression, {"false": 0, "true": 1, **names})


def _word(key: str, expression: Expression, names: Mapping[str, Number]) -> int:
    value = _value(key, expression, names)
    if not (abs(value) < 2.0**127 if isinstance(value, float) else -(2**31) <= value < 2**32):
        raise ParameterError(key, f"{expression!r} is {value}, which does not fit 32 bits")
    return as_word(value)


def as_word(value: Number) -> int:
    """The bits of a float, an int or a uint."""
    return int.from_bytes(struct.pack(">f", value)) if isinstance(value, float) else value % 2**32
