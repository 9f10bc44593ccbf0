"""Finds the callback in preprocessed GLSL, and holds its signature against the rules."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import SourceError

DUE = "float16_t NAME(const in BUFFER_REFERENCE, const in uint[2], const in uint[2])"

_FUNCTION = re.compile(r"\b(\w+)\s+(\w+)\s*\(([^(){};]*)\)\s*\{")
_REFERENCE = re.compile(r"\bbuffer_reference\b[^{};]*?\bbuffer\s+(?:\w+\s+)*?(\w+)\s*\{")
_ALIGNMENT = re.compile(r"buffer_reference_align\s*=\s*([^,)]+)")
_LINE = re.compile(r'^#line (\d+)(?: "(.*)")?', re.MULTILINE)
_RETURN = re.compile(r"(float16_t|float|float32_t)|(f16|f32|)vec([24])")
_COORDINATES = re.compile(r"uint(32_t)? ?(\w+ ?\[ ?2u? ?\]|\[ ?2u? ?\] ?\w*)")
_QUALIFIERS = {"const", "in", "highp", "mediump", "restrict", "readonly"}


@dataclass(frozen=True)
class Callback:
    name: str
    returns: str
    component: str  # f16 or f32
    lanes: int
    pointer: str  # the buffer-reference type
    alignment: int | None  # as declared, if it is a literal


@dataclass(frozen=True)
class _Function:
    returns: str
    name: str
    parameters: list[list[str]]  # the words of each
    body: str
    start: int


def find_callbacks(text: str, file: Path, name: str | None, format_name: str) -> list[Callback]:
    """The named function, or the only one that fits; and then its `_v` form, if it has one."""
    functions = _functions(text)
    alignments = {found[1]: _alignment(text, found) for found in _REFERENCE.finditer(text)}
    chosen = _choose(functions, set(alignments), file, name, format_name)
    vectors = [f for f in functions if f.name == f"{chosen.name}_v"]
    return [_as_callback(function, alignments, text) for function in (chosen, *vectors[:1])]


def refuse_main(text: str) -> None:
    """The last one is the wrapper's."""
    if len(mains := [f for f in _functions(text) if f.name == "main"]) > 1:
        raise SourceError(f"{_place(text, mains[0].start)}: a callback's file must not have a main")


def included_files(text: str) -> set[Path]:
    return {Path(name) for _, name in _LINE.findall(text) if name}


def _functions(text: str) -> list[_Function]:
    found = [match for match in _FUNCTION.finditer(text) if match[1] != "else"]
    ends = [match.start() for match in found[1:]] + [len(text)]
    return [
        _Function(m[1], m[2], [p.split() for p in m[3].split(",")], text[m.end() : end], m.start())
        for m, end in zip(found, ends, strict=True)
    ]


def _choose(
    functions: list[_Function], pointers: set[str], file: Path, name: str | None, format_name: str
) -> _Function:
    if name:
        choices = [f for f in functions if f.name == name]
        if not choices:
            raise SourceError(f"{file}: no function named {name}")
        return max(choices, key=lambda f: len(f.parameters) == 3)

    choices = [f for f in functions if pointers & set(f.parameters[0])]
    choices = choices or [f for f in functions if f.name != "main"][-1:]  # to say what is wrong
    if not choices:
        raise SourceError(f"{file}: no decode callback found; expected {DUE}")
    spelt = format_name.lower().replace("_", "")
    bodies = "".join(function.body for function in choices if "vec" not in function.returns)
    for is_likelier in (
        lambda f: len(f.parameters) == 3 and all("[" in "".join(p) for p in f.parameters[1:]),
        lambda f: "vec" not in f.returns,
        lambda f: not re.search(rf"\b{f.name}\s*\(", bodies),
        lambda f: spelt in f.name.lower().replace("_", ""),
    ):
        choices = list(filter(is_likelier, choices)) or choices
    if len(choices) > 1:
        names = ", ".join(f.name for f in choices)
        raise SourceError(
            f"{file}: several functions could be the callback ({names}); use --function"
        )
    return choices[0]


def _as_callback(function: _Function, alignments: dict[str, int | None], text: str) -> Callback:
    def wrong(cause: str) -> SourceError:
        return SourceError(
            f"{_place(text, function.start)}: {function.name} {cause}; expected {DUE}"
        )

    if len(function.parameters) != 3:
        raise wrong(f"has {sum(map(bool, function.parameters))} parameters, not 3")
    if not (returns := _RETURN.fullmatch(function.returns)):
        raise wrong(f"returns {function.returns}")
    pointer, *arrays = ([w for w in words if w not in _QUALIFIERS] for words in function.parameters)
    if not pointer or pointer[0] not in alignments:
        raise wrong(
            f"takes '{' '.join(function.parameters[0])}' first, which is no buffer reference"
        )
    for words in arrays:
        if not _COORDINATES.fullmatch(" ".join(words)):
            raise wrong(f"takes '{' '.join(words)}' where an array of two uints belongs")
    for words in function.parameters:
        if "const" not in words:
            raise wrong(f"must take '{' '.join(words)}' as 'const in'")
    component = "f16" if "16" in function.returns else "f32"
    lanes = int(returns[3] or 1)
    return Callback(
        function.name, function.returns, component, lanes, pointer[0], alignments[pointer[0]]
    )


def _alignment(text: str, declaration: re.Match[str]) -> int | None:
    start = max(text.rfind(";", 0, declaration.start()), text.rfind("}", 0, declaration.start()), 0)
    stated = _ALIGNMENT.search(text, start, declaration.end())
    value = stated[1].strip().rstrip("uU") if stated else "16"
    return int(value) if value.isdecimal() else None


def _place(text: str, position: int) -> str:
    marks = list(_LINE.finditer(text, 0, position))
    file = next(mark[2] for mark in reversed(marks) if mark[2])
    return f"{file}:{int(marks[-1][1]) + text.count(chr(10), marks[-1].end(), position) - 1}"
