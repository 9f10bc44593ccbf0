"""Lines of TOML with remarks, which a TOML writer cannot give."""

import re
from typing import Any

import tomli_w

from coopcheck.base.text import printable

Entry = tuple[str, Any, str]  # a key, its value, and a remark


def table(path: tuple[str, ...], entries: list[Entry], remark: str = "") -> list[str]:
    head = ["", _remarked(f"[{'.'.join(map(_key, path))}]", remark)] if path else []
    return head + [_remarked(f"{_key(k)} = {_inline(value)}", note) for k, value, note in entries]


def case_text(stated: dict[str, Any], comment: str) -> str:
    """Writes a case for a person to edit: each list on one line, and a table for each buffer."""

    def entries(keys: dict[str, Any]) -> list[Entry]:
        return [(key, value, "") for key, value in keys.items()]

    tables = {key: value for key, value in stated.items() if isinstance(value, dict)}
    lines = [f"# {printable(line)}" for line in comment.splitlines()]
    lines += table((), entries({key: stated[key] for key in stated if key not in tables}))
    for name, keys in tables.items():
        if name != "buffers":
            lines += table((name,), entries(keys))
    for name, keys in stated["buffers"].items():
        lines += table(("buffers", name), entries(keys))
    return "\n".join(lines) + "\n"


def _remarked(line: str, remark: str) -> str:
    return f"{line}  # {printable(' '.join(remark.split()))}" if remark else line


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _inline(name)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(k)} = {_inline(each)}" for k, each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").rstrip("\n")
