"""Writes one case as a case file."""

from collections.abc import Mapping
from typing import Any

import msgspec
import tomli_w

from coopcheck.base.text import printable
from coopcheck.cases.files.document import VERSION


def as_toml(case_id: str, stated: Mapping[str, object], comment: str) -> str:
    head = "".join(f"# {printable(line)}\n" for line in comment.splitlines())
    keys = msgspec.to_builtins({"version": VERSION, "id": case_id, **stated})
    return head + tomli_w.dumps(_without_none(keys))


def _without_none(value: Any) -> Any:
    """TOML says None by leaving the key out."""
    if isinstance(value, dict):
        return {key: _without_none(each) for key, each in value.items() if each is not None}
    return [_without_none(each) for each in value] if isinstance(value, list | tuple) else value
