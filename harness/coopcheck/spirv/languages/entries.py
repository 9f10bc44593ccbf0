"""Finds the entry point of an HLSL or WGSL shader, which its compiler has to be told."""

import re
from pathlib import Path

from coopcheck.base.errors import SourceError

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
HLSL = re.compile(r"\[\s*numthreads\b[^{;]{0,1000}?\bvoid\s+(\w+)", re.IGNORECASE)
WGSL = re.compile(r"@\s*compute\b[^{;]{0,1000}?\bfn\s+(\w+)")


def without_comments(text: str) -> str:
    return _COMMENT.sub(" ", text)


def chosen_entry(path: Path, text: str, pattern: re.Pattern[str], asked: str | None) -> str:
    """The one that was asked for, or else the only one, or else main.

    `pattern` matches an entry point's declaration. If it finds none, the compiler has the say.
    """
    names = list(dict.fromkeys(pattern.findall(without_comments(text))))
    entry = asked or (names[0] if len(names) == 1 else "main")
    if names and entry not in names:
        raise SourceError(
            f"{path}: no compute entry point is named {entry}; `entry` may be {', '.join(names)}"
        )
    return entry
