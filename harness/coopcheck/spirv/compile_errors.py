"""Adds to the compiler's message the lines that it speaks of, and a macro that nothing defines."""

import re
from collections.abc import Callable, Mapping

MESSAGE_LINES = 24
SOURCE_WIDTH = 160

_ERROR = re.compile(r"(.+):(\d+): error: (.*)")
_MACRO = r"\b[A-Z][A-Z0-9_]+\b"  # as everyone spells them
_UNKNOWN = re.compile(rf"'({_MACRO})' : (?:undeclared identifier|no matching overloaded function)")


def explained(message: str, texts: Mapping[str, str], preprocess: Callable[[], str]) -> str:
    """`texts` has the sources by the names that the message uses."""
    said, lines = message.splitlines(), []
    places: list[tuple[str, int]] = []
    macro = None
    for each in said[:MESSAGE_LINES]:
        lines.append(each)
        found = _ERROR.fullmatch(each)
        if not found or (place := (found[1], int(found[2]))) in places:
            continue
        places.append(place)
        if source := _source_line(texts.get(place[0], ""), place[1]):
            lines.append(f"{place[1]:>6} | {source[:SOURCE_WIDTH]}")
            if len(places) == 1:  # later errors mostly follow from the first
                macro = _undefined_macro(found[3], source, texts, preprocess)
    if len(said) > MESSAGE_LINES:
        lines.append(f"... ({len(said):,} lines in all)")
    if macro:
        lines.append(
            f"{macro} is not defined. If it is a macro, give it under `defines` in the case, "
            f"or as -D {macro}=VALUE."
        )
    return "\n".join(lines)


def _source_line(text: str, number: int) -> str:
    lines = text.split("\n")
    is_renumbered = re.search(r"^[ \t]*#[ \t]*line\b", text, re.MULTILINE)
    return lines[number - 1].strip() if 0 < number <= len(lines) and not is_renumbered else ""


def _undefined_macro(
    error: str, source: str, texts: Mapping[str, str], preprocess: Callable[[], str]
) -> str | None:
    unknown = _UNKNOWN.match(error)
    if not (unknown or "unexpected IDENTIFIER" in error):
        return None
    code = re.sub(r"^[ \t]*#.*", "", preprocess(), flags=re.MULTILINE)  # no defined macro is left
    if unknown:
        is_declared = re.search(rf"\b(?!return\b|else\b)\w+\s+{unknown[1]}\s*[(=;\[]", code)
        return None if is_declared else unknown[1]
    # The compiler does not say which name it met where a type should stand.
    names = _with_expansions(source, "\n".join(texts.values()))
    types = (found[1] for found in re.finditer(rf"({_MACRO})\s*(?=\s[A-Za-z_])", code))
    structs = set(re.findall(r"\b(?:struct|buffer)\s+(\w+)", code))
    return next((name for name in types if name in names and name not in structs), None)


def _with_expansions(source: str, everything: str) -> set[str]:
    """The names in a line, and in whatever they may stand for."""
    bodies: dict[str, set[str]] = {}
    for name, body in re.findall(r"#[ \t]*define[ \t]+(\w+)(.*)", everything):
        bodies.setdefault(name, set()).update(re.findall(r"\w+", body))
    names, new = set[str](), set(re.findall(r"\w+", source))
    while new:
        names |= new
        new = {each for name in new for each in bodies.get(name, ())} - names
    return names
