"""Keeps coopcheck from running Python that the user did not ask for.

A case can name Python files: the numpy version of an index function, and the decoder of a custom
format. Checking the case runs them with all the rights of the user. That is what someone wants
who names their own case file. It is not what they want when they open a folder or a result file
that a stranger sent. So every case that comes from a folder or from a result file passes through
`require_consent` before any worker sees it.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from coopcheck.base.errors import BadInputError
from coopcheck.base.resources import CASES
from coopcheck.cases.bindings.buffer import decoder_parts
from coopcheck.cases.dense.index_function import numpy_file_of


def python_files(stated: Mapping[str, Any]) -> Iterator[Path]:
    """The Python files that checking a case runs. `stated` has the keys of the case."""
    for key in ("a_index", "b_index", "c_index"):
        if glsl := stated.get(key):
            yield numpy_file_of(glsl)
    for keys in (stated, *stated.get("buffers", {}).values()):
        if decoder := keys.get("decoder"):
            yield Path(decoder_parts(decoder)[0])
    if isinstance(reference := stated.get("reference"), dict):  # from `decode --reference`
        yield Path(reference["file"])


def require_consent(stated: Mapping[str, Any], origin: object, is_allowed: bool) -> None:
    """Refuses a case that would run Python, unless that is allowed or the file is built in.

    `origin` is the place where the case was found, for the message.
    """
    if is_allowed:
        return
    built_in = os.path.realpath(CASES)
    for file in python_files(stated):
        if not Path(os.path.realpath(file)).is_relative_to(built_in):
            raise BadInputError(
                f"{origin}: this case would run the Python file {file}, and you did not name its "
                "case file. Python can do anything on your machine. If you trust that file, add "
                "--allow-python (allow_python=True in the API)."
            )
