"""Lines of TOML with remarks, which a TOML writer cannot give."""

import re
from typing import Any

import tomli_w

from harness.base.text import printable

Entry = tuple[str, Any, str]  # a key, its value, and a remark


def table(path: tuple[str, ...], entries: list[Entry], remark: str = "") -> list[str]:
    head = ["", _remarked(f"[{'.'.join(map(_key, path))}]", remark)] if path else []
    return head + [_remarked(f"{_key(k)} = {_inline(value)}", note) for k, value, note in entries]


def _remarked(line: str, remark: str) -> str:
    return f"{line}  # {printable(' '.join(remark.split()))}" if remark else line


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _inline(name)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(k)} = {_inline(each)}" for k, each in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").rstrip("\n")
