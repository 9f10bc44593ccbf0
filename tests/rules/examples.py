"""Reads shaders/. Each file is compiled with FAULTY as 1 and as 0.

`// RULE` or `// RULE: WORDS` ends the line of the finding, and `// related` that of its related
place. Comments of the form `// KEY = VALUE` are keys of the case, or `expect` for a rule that has
no line.
"""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from coopcheck.model.rules import RULES
from tests.support import make_case

FOLDER = Path(__file__).parent / "shaders"
BUFFERS = {
    "x": {"binding": 0, "type": "f32", "shape": [256]},
    "n": {"binding": 1, "type": "s32", "shape": [256], "data": "arange(256)"},
    "y": {"binding": 2, "type": "f32", "shape": [64], "output": True},
    "z": {"binding": 3, "type": "f32", "shape": [256], "data": "zeros(256)", "output": True},
}


@dataclass(frozen=True)
class Example:
    path: Path
    keys: dict
    rule: str
    words: str
    line: int | None
    related: int | None

    @classmethod
    def read(cls, path):
        text = path.read_text()
        keys = tomllib.loads("\n".join(re.findall(r"^// (.* = .*)", text, re.MULTILINE)))
        ends = (re.search(r"  // ([a-z-]+):? ?(.*)", line) for line in text.splitlines())
        marks = {found[1]: (found[2], number) for number, found in enumerate(ends, 1) if found}
        [rule] = [keys.pop("expect")] if "expect" in keys else marks.keys() & RULES.keys()
        _, related = marks.get("related", ("", None))
        return cls(path, keys, rule, *marks.get(rule, ("", None)), related)

    def case(self, variant, **more):
        own = self.keys.get("buffers", {})
        buffers = {name: buffer | own.get(name, {}) for name, buffer in BUFFERS.items()}
        defines = {"FAULTY": int(variant != "fixed")}
        keys = self.keys | {"buffers": buffers, "defines": defines, "push": ["&z", 0]} | more
        return make_case("shader", f"ops/{self.path.stem}/{variant}", shader=str(self.path), **keys)


EXAMPLES = {path.stem: Example.read(path) for path in sorted(FOLDER.glob("*.comp"))}
