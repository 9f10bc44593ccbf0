"""Reads a case file into tables of settings that know their line."""

import re
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coopcheck.base.errors import BadInputError
from coopcheck.base.text import require_utf8_name

MAX_FILE_BYTES = 2**20
VERSION = 1
SHADER_SUFFIXES = (".comp", ".glsl", ".spv", ".hlsl", ".slang", ".wgsl")
BACKSLASHES = "Put a path with backslashes in 'single quotes', where TOML leaves them alone"

_CASE_HEADER = re.compile(r"\s*\[\[\s*case\s*\]\]", re.IGNORECASE)
_KEY = re.compile(r"""\s*\[*\s*["']?([\w-]+)["']?\s*[=.\]]""")


@dataclass(frozen=True)
class Table:
    """One [[case]], on top of the settings above the first one. Keys are in lower case."""

    path: Path
    line: int
    values: dict[str, Any]
    lines: dict[str, int]

    def place(self, key: str = "") -> str:
        return f"{self.path}:{self.lines.get(key, self.line)}"

    def error(self, key: str, cause: str) -> BadInputError:
        return BadInputError(f"{self.place(key)}: {key}: {cause}")


def read_tables(path: Path) -> list[Table]:
    require_utf8_name(path.name)  # it becomes part of the ids
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if path.suffix.lower() in SHADER_SUFFIXES:
            raise _is_a_shader(path)
        if len(raw) > MAX_FILE_BYTES:
            raise BadInputError(f"{path}: a case file may have at most {MAX_FILE_BYTES:,} bytes")
        text = raw.decode("utf-8-sig")
        parsed = tomllib.loads(text)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"{path}:{line}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        if re.search(rb"^\s*#\s*version\s+\d{3}", raw, re.MULTILINE):
            raise _is_a_shader(path) from error
        is_about_escape = re.search(r"Unescaped '\\'|hex value", str(error))
        hint = f". {BACKSLASHES}" if is_about_escape else ""
        raise BadInputError(f"{path}: not valid TOML: {error}{hint}") from error

    (_, top_lines), *sections = _key_lines(text)
    top = _table(path, 1, parsed, top_lines)
    if (version := top.values.pop("version", VERSION)) != VERSION:
        raise top.error("version", f"this release reads version {VERSION}, not {version!r}")
    entries = top.values.pop("case", None)
    if entries is None:
        return [top]
    if not (entries and isinstance(entries, list) and all(isinstance(e, dict) for e in entries)):
        raise top.error("case", "each case must be a table that starts with [[case]]")
    sections += [(1, {})] * len(entries)  # inline tables have no header to count
    own = [
        _table(path, line, e, lines) for e, (line, lines) in zip(entries, sections, strict=False)
    ]
    return [Table(path, t.line, top.values | t.values, top.lines | t.lines) for t in own]


def _is_a_shader(path: Path) -> BadInputError:
    command = shlex.join(["coopcheck", "init", path.as_posix()])
    return BadInputError(
        f"{path}: this is a shader, and `run` takes case files. `{command}` prints one for it."
    )


def _table(path: Path, line: int, values: dict[str, Any], lines: dict[str, int]) -> Table:
    table = Table(path, line, {}, lines)
    for key, value in values.items():
        if key.lower() in table.values:
            raise table.error(key.lower(), "given twice, in different letter case")
        table.values[key.lower()] = value
    return table


def _key_lines(text: str) -> list[tuple[int, dict[str, int]]]:
    """Finds each section's first line and the line of each key, which tomllib does not keep."""
    sections: list[tuple[int, dict[str, int]]] = [(1, {})]
    for number, line in enumerate(text.split("\n"), 1):
        if _CASE_HEADER.match(line):
            sections.append((number, {}))
        elif key := _KEY.match(line):
            sections[-1][1].setdefault(key[1].lower(), number)
    return sections
