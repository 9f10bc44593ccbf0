"""Writes one case as a case file."""

from collections.abc import Mapping

import msgspec

from harness.suite.casefile.document import VERSION


def as_toml(case_id: str, stated: Mapping[str, object], comment: str) -> str:
    lines = [f"# {line}" for line in comment.splitlines()]
    # For numbers, booleans, strings and lists of them, JSON is TOML.
    for key, value in {"version": VERSION, "id": case_id, **stated}.items():
        lines.append(
            f"{key} = {msgspec.json.format(msgspec.json.encode(value), indent=0).decode()}"
        )
    return "\n".join(lines) + "\n"
