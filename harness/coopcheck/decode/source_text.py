"""The functions and the places of preprocessed GLSL."""

import re
from dataclasses import dataclass

_FUNCTION = re.compile(r"\b(\w+)\s+(\w+)\s*\(([^(){};]*)\)\s*\{")
_QUALIFIERS = {"const", "in", "highp", "mediump", "restrict", "readonly"}
LINE = re.compile(r'^#line (\d+)(?: "(.*)")?', re.MULTILINE)


@dataclass(frozen=True)
class GlslFunction:
    returns: str
    name: str
    parameters: list[list[str]]  # the words of each
    body: str
    start: int

    @property
    def unqualified(self) -> list[list[str]]:
        return [[word for word in words if word not in _QUALIFIERS] for words in self.parameters]

    def calls(self, other: "GlslFunction") -> bool:
        return bool(re.search(rf"\b{other.name}\s*\(", self.body))


def functions_of(text: str) -> list[GlslFunction]:
    found = [match for match in _FUNCTION.finditer(text) if match[1] != "else"]
    ends = [match.start() for match in found[1:]] + [len(text)]
    return [
        GlslFunction(
            m[1], m[2], [p.split() for p in m[3].split(",")], text[m.end() : end], m.start()
        )
        for m, end in zip(found, ends, strict=True)
    ]


def place_of(text: str, position: int) -> str:
    marks = list(LINE.finditer(text, 0, position))
    file = next(mark[2] for mark in reversed(marks) if mark[2])
    return f"{file}:{int(marks[-1][1]) + text.count(chr(10), marks[-1].end(), position) - 1}"
