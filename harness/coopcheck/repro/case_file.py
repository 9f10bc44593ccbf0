"""A reproducer's dispatch as the keys of a case file that names the files beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from coopcheck.cases.bindings.written import case_of
from coopcheck.cases.kinds.shader import WholeShader
from coopcheck.model.dispatch import Dispatch
from coopcheck.repro.host import Check


class CaseFile(NamedTuple):
    stated: dict[str, Any]
    files: dict[str, bytes]  # besides the reproducer's own


def as_stated(case: WholeShader) -> CaseFile:
    """The author's own case, with copies of the files that it names."""
    stated, files = case.stated(), dict[str, bytes]()
    stated["shader"] = "shader.comp"
    for key in ("include", "defines"):  # the preprocessor has run
        stated.pop(key, None)
    for buffer in stated["buffers"].values():
        for key in ("data", "reference"):
            if isinstance(buffer.get(key), str) and (path := Path(buffer[key])).is_absolute():
                buffer[key] = path.name
                if path.is_file():
                    buffer[key] = f"{key}-{len(files)}{path.suffix}"
                    files[buffer[key]] = path.read_bytes()
    return CaseFile(stated, files)


def as_dispatched(dispatch: Dispatch, subgroup_size: int, checks: Sequence[Check]) -> CaseFile:
    """The case has no reference, so the interpreter supplies the expected values."""
    stated, files = case_of(dispatch, types={each.buffer: each.component for each in checks[::-1]})
    stated["subgroup_size"] = subgroup_size
    for buffer in stated["buffers"].values():
        if (contents := files.get(buffer.get("data"))) in dispatch.buffers:
            del files[buffer["data"]]
            buffer["data"] = f"buffer{dispatch.buffers.index(contents)}.bin"
    return CaseFile(stated, files)
