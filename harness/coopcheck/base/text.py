"""Names and text that come from the user's files."""

import os
import re
from pathlib import Path

from coopcheck.base.errors import BadInputError

# Control characters, the marks that turn the direction of writing, and undecodable bytes.
_UNPRINTABLE = re.compile(
    "\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Replaces each character that a terminal would obey, and keeps the text's length."""
    return _UNPRINTABLE.sub("\ufffd", text)


def as_path(folder: Path, name: str) -> Path:
    """A path as a file spells it, which may have been written on Windows."""
    literal = folder / name
    return literal if os.path.lexists(literal) else folder / name.replace("\\", "/")


def require_utf8_name(path: Path | str) -> None:
    """Results, reports and the compiler all hold names as UTF-8."""
    try:
        str(path).encode()
    except UnicodeEncodeError as error:
        spelt = os.fsencode(path).decode(errors="backslashreplace")
        raise BadInputError(f"{spelt}: this name is not UTF-8; rename it") from error
