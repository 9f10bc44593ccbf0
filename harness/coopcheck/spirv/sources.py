"""Reads shader files, and finds what they include.

An #include is looked for beside the file that has it, then in the user's folders, and last among
our own shaders. There are limits on size, depth and count, so that a circle of includes or a huge
file ends quickly with a clear message.
"""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from pathlib import Path

from coopcheck.base.errors import SourceError
from coopcheck.base.resources import SHADERS
from coopcheck.base.text import as_path, require_utf8_name

MAX_SOURCE_BYTES = 2**22
MAX_INCLUDE_DEPTH = 32
MAX_INCLUDES = 4096
MAX_INCLUDED_BYTES = 2**26
SPIRV_MAGIC = b"\x03\x02\x23\x07"
# A folder that holds copies of another machine's files. The SPIR-V names the originals.
MIRROR_VARIABLE = "COOPCHECK_MIRROR"

_VERSION_LINE = re.compile(r"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)
_INCLUDE = re.compile(r'\binclude\b[^"<\n]{0,200}["<]([^">\n]+)')
_IMPORT = re.compile(r'\b(?:import|__include)\s+"?([\w./-]+)"?\s*;')


def read_spirv(path: Path) -> bytes:
    spirv = _read(path, "a SPIR-V file")
    if not spirv.startswith(SPIRV_MAGIC):
        raise SourceError(f"{path}: not SPIR-V: it does not start with the word 0x07230203")
    if len(spirv) % 4:
        raise SourceError(
            f"{path}: truncated: {len(spirv):,} bytes are not a whole number of words"
        )
    return spirv


def read_source(path: Path) -> str:
    raw = _read(path, "a source file")
    if raw.startswith(SPIRV_MAGIC):
        raise SourceError(f"{path}: this is SPIR-V, so its name must end in .spv")
    if raw.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in raw[:4]:
        raise SourceError(f"{path}: UTF-16, or not text at all; save it as UTF-8")
    text = with_newlines(raw.decode("utf-8-sig", errors="replace"))
    if "\0" in text:  # a compiler may take it for the end of the file
        line = text.count("\n", 0, text.index("\0")) + 1
        raise SourceError(f"{path}:{line}: this line has a NUL character; remove it")
    return text


def read_main_source(path: Path) -> str:
    """An included file may be empty, but each compiler has a baffling error for an empty shader."""
    if not (text := read_source(path)).strip():
        raise SourceError(f"{path}: this file is empty")
    return text


def with_newlines(text: str) -> str:
    """Turns the line endings CRLF and CR into LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def source_named(name: str) -> Path:
    """Where this process finds the file that line information names."""
    copy = Path(os.getenv(MIRROR_VARIABLE, "") + name)
    return copy if os.path.isfile(copy) else Path(name)  # noqa: PTH113 (over-long names)


def _read(path: Path, what: str) -> bytes:
    require_utf8_name(path)
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from error
    if len(raw) > MAX_SOURCE_BYTES:
        raise SourceError(f"{path}: {what} may have at most {MAX_SOURCE_BYTES:,} bytes")
    return raw


def _search(wanted: str, folders: Sequence[Path]) -> tuple[list[Path], Path | None]:
    """The places that were tried in vain, and the file."""
    tried: list[Path] = []
    for path in (as_path(folder, wanted) for folder in folders):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an over-long name)
            return tried, path
        tried.append(path)
    return tried, None


class Includes:
    """Answers the #include lines of one compilation."""

    def __init__(
        self, main: Path, root: Path, folders: Sequence[str], aliases: dict[str, str]
    ) -> None:
        self._paths: dict[str, Path] = {}
        self.main = self._name(main)
        self.texts = {self.main: read_main_source(main)}
        self.fatal: SourceError | None = None  # the compiler itself goes on after an error
        self._root, self._folders, self._aliases = root, folders, aliases
        self._chain = [main]
        self._count = self._bytes = 0

    def resolve(self, wanted: str, includer: str, depth: int) -> tuple[str, str]:
        if self.fatal:
            raise self.fatal
        nearby = []
        if wanted not in self._aliases:
            nearby = [self._paths.get(includer, Path(includer)).parent, *map(Path, self._folders)]
        _, path = _search(self._aliases.get(wanted, wanted), [*nearby, self._root])
        if not path:
            raise SourceError(f"cannot find {wanted}")
        self._chain[depth:] = [path]
        try:
            # Authors keep a #version in an included file for their editor's sake.
            text = self.texts[self._name(path)] = _VERSION_LINE.sub("", read_source(path))
            self._keep_to_limits(len(text))
        except SourceError as error:
            self.fatal = error
            raise
        return self._name(path), text

    def _name(self, path: Path) -> str:
        name = str(path).removeprefix(os.getenv(MIRROR_VARIABLE, ""))
        self._paths[name] = path
        return name

    def _keep_to_limits(self, size: int) -> None:
        self._count, self._bytes = self._count + 1, self._bytes + size
        main, *chain = self._chain
        if len(chain) > MAX_INCLUDE_DEPTH:
            cause = f"includes nest more than {MAX_INCLUDE_DEPTH} deep"
            real = [path.resolve() for path in self._chain]
            if again := next((at for at, path in enumerate(real) if path in real[:at]), 0):
                circle = " -> ".join(p.name for p in real[real.index(real[again]) : again + 1])
                cause += f", in a circle: {circle}; give these an #ifndef guard"
            raise SourceError(f"{main}: {cause}")
        if self._count > MAX_INCLUDES or self._bytes > MAX_INCLUDED_BYTES:
            limits = f"{MAX_INCLUDES:,} files and {MAX_INCLUDED_BYTES:,} bytes"
            raise SourceError(f"{main}: may include at most {limits}, counting each repeat")


def reachable_sources(main: Path, folders: Sequence[str]) -> list[Path]:
    """What it could include under any macros, and the places that are searched before those."""
    found, waiting, seen = [main], [main], set[tuple[Path, Path]]()
    while waiting and len(seen) <= MAX_INCLUDES:
        file = waiting.pop()
        if (identity := (file.resolve(), file.parent.resolve())) in seen:
            continue
        seen.add(identity)
        try:
            names = _wanted_by(read_source(file), is_slang=main.suffix.lower() == ".slang")
        except SourceError:  # SPIR-V, or a file that the compiler will complain of
            continue
        for name in dict.fromkeys(names):
            tried, path = _search(name, [file.parent, *map(Path, folders), SHADERS])
            found += tried
            if path:
                found.append(path)
                waiting.append(path)
    return list(dict.fromkeys(found))


def _wanted_by(text: str, is_slang: bool) -> list[str]:
    """The names of the files that a source may bring in."""
    names = _INCLUDE.findall(text)
    for module in _IMPORT.findall(text) if is_slang else ():
        # Slang looks for the module a.b_c in a/b_c.slang and in a/b-c.slang.
        file = module.removesuffix(".slang").replace(".", "/") + ".slang"
        names += [module, file, file.replace("_", "-")]
    return names
