"""Where the built-in shaders and cases are: inside the installed package, or beside a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]

SHADERS = _ROOT / "shaders"
CASES = _ROOT / "cases"
