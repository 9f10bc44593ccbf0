"""Finds the callback in preprocessed GLSL, and holds its signature against the rules."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from coopcheck.base.errors import SourceError
from coopcheck.decode.source_text import LINE, GlslFunction, functions_of, place_of

DUE = "float16_t NAME(const in BUFFER_REFERENCE, const in uint[2], const in uint[2])"
PLAIN = (
    "float NAME(BLOCK, uint index), where BLOCK is a struct, a buffer reference or a block's "
    "number; or float NAME(uint index). It may return a vector of consecutive values"
)

_REFERENCE = re.compile(r"\bbuffer_reference\b[^{};]*?\bbuffer\s+(?:\w+\s+)*?(\w+)\s*\{")
_ALIGNMENT = re.compile(r"buffer_reference_align\s*=\s*([^,)]+)")
_RETURN = re.compile(r"(float16_t|float|float32_t)|(f16|f32|)vec([24])")
_INDEX = re.compile(r"u?int(32_t)?")
_COORDINATES = re.compile(r"uint(32_t)? ?(\w+ ?\[ ?2u? ?\]|\[ ?2u? ?\] ?\w*)")


@dataclass(frozen=True)
class Callback:
    name: str
    returns: str
    component: str  # f16 or f32
    lanes: int
    pointer: str  # the block's type, if the function takes one
    alignment: int | None  # as declared, if it is a literal
    call: str = ""  # for a plain function, GLSL that gives its values; see callback/check.comp
    by_value: bool = False  # it takes the block as a struct
    scalar: str = ""  # for a vector form, the function that a tensor load takes with it

    @classmethod
    def of(
        cls, function: GlslFunction, pointer: str = "", alignment: int | None = None
    ) -> "Callback":
        lanes = int(function.returns[-1]) if "vec" in function.returns else 1
        component = "f16" if "16" in function.returns else "f32"
        return cls(function.name, function.returns, component, lanes, pointer, alignment)


def find_callbacks(text: str, file: Path, name: str | None, format_name: str) -> list[Callback]:
    """The named function, or the only one that fits; and then its `_v` form, if it has one."""
    functions = functions_of(text)
    alignments = {found[1]: _alignment(text, found) for found in _REFERENCE.finditer(text)}
    asked = [f for f in functions if name in (None, f.name)]
    if not any(map(_resembles_callback, asked)):
        plain = [(f, form) for f in asked if (form := _as_plain(f, alignments, text))]
        if plain:
            return _outermost(plain, file, format_name)
    chosen = _choose(functions, set(alignments), file, name, format_name)
    scalar = _as_callback(chosen, alignments, text)
    vectors = [_as_callback(f, alignments, text) for f in functions if f.name == f"{chosen.name}_v"]
    return [scalar, *(_paired(vector, scalar) for vector in vectors[:1])]


def _paired(vector: Callback, scalar: Callback) -> Callback:
    fits = (scalar.component, scalar.pointer, scalar.lanes) == (vector.component, vector.pointer, 1)
    return replace(vector, scalar=scalar.name) if fits and vector.lanes > 1 else vector


def has_main(text: str) -> bool:
    """Besides the wrapper's."""
    return sum(f.name == "main" for f in functions_of(text)) > 1


def refuse_main(text: str) -> None:
    if has_main(text):
        start = next(f.start for f in functions_of(text) if f.name == "main")
        raise SourceError(
            f"{place_of(text, start)}: a callback's file must not have a main; "
            "a whole shader needs a #version, and no --function"
        )


def included_files(text: str) -> set[Path]:
    return {Path(name) for _, name in LINE.findall(text) if name}


def _choose(
    functions: list[GlslFunction],
    pointers: set[str],
    file: Path,
    name: str | None,
    format_name: str,
) -> GlslFunction:
    if name:
        choices = [f for f in functions if f.name == name]
        if not choices:
            raise SourceError(f"{file}: no function named {name}")
        return max(choices, key=lambda f: len(f.parameters) == 3)

    choices = [f for f in functions if pointers & set(f.parameters[0])]
    choices = choices or list(filter(_resembles_callback, functions))[-1:]  # to say what is wrong
    if not choices:
        raise SourceError(f"{file}: no decode callback found; expected {DUE}, or {PLAIN}")
    scalars = [function for function in choices if "vec" not in function.returns]
    for is_likelier in (
        lambda f: len(f.parameters) == 3 and all("[" in "".join(p) for p in f.parameters[1:]),
        lambda f: "vec" not in f.returns,
        lambda f: not any(other.calls(f) for other in scalars),
        lambda f: _is_named_after(f, format_name),
    ):
        choices = list(filter(is_likelier, choices)) or choices
    if len(choices) > 1:
        raise _several(file, choices)
    return choices[0]


def _resembles_callback(function: GlslFunction) -> bool:
    return any(_COORDINATES.fullmatch(" ".join(words)) for words in function.unqualified)


def _is_named_after(function: GlslFunction, format_name: str) -> bool:
    return format_name.lower().replace("_", "") in function.name.lower().replace("_", "")


def _several(file: Path, choices: list[GlslFunction]) -> SourceError:
    names = ", ".join(f.name for f in choices)
    return SourceError(f"{file}: several functions could be the callback ({names}); use --function")


def _as_plain(
    function: GlslFunction, pointers: dict[str, int | None], text: str
) -> Callback | None:
    *blocks, index = ("".join(words[:1]) for words in function.unqualified)
    if not (_RETURN.fullmatch(function.returns) and _INDEX.fullmatch(index)) or len(blocks) > 1:
        return None

    def calling(arguments: str, pointer: str = "", by_value: bool = False) -> Callback:
        found = Callback.of(function, pointer, pointers.get(pointer))
        return replace(found, call=f"{function.name}({arguments})", by_value=by_value)

    if not blocks:
        return calling(f"{index}(cc_number * CC_VALUES + cc_index)")
    if _INDEX.fullmatch(block := blocks[0]):
        return calling(f"{block}(cc_number), {index}(cc_index)")
    if block in pointers:
        return calling(f"cc_block, {index}(cc_index)", block)
    if re.search(rf"\bstruct\s+{block}\b", text):
        return calling(f"cc_blocks[cc_number], {index}(cc_index)", block, by_value=True)
    return None


def _outermost(
    plain: list[tuple[GlslFunction, Callback]], file: Path, format_name: str
) -> list[Callback]:
    """Keeps one function and its wider forms, such as dequantize4, and drops its helpers."""
    functions = [function for function, _ in plain]
    functions = [f for f in functions if _is_named_after(f, format_name)] or functions
    choices = [
        f
        for f in functions
        if not any(other.calls(f) and not other.name.startswith(f.name) for other in functions)
    ]
    stem = min((f.name for f in choices), key=len, default="")
    if not choices or not all(re.fullmatch(rf"{stem}_?(v|x|vec)?\d?", f.name) for f in choices):
        raise _several(file, choices or functions)
    return [callback for function, callback in plain if function in choices]


def _as_callback(function: GlslFunction, alignments: dict[str, int | None], text: str) -> Callback:
    def wrong(cause: str) -> SourceError:
        return SourceError(
            f"{place_of(text, function.start)}: {function.name} {cause}; expected {DUE}"
        )

    if len(function.parameters) != 3:
        raise wrong(f"has {sum(map(bool, function.parameters))} parameters, not 3")
    if not _RETURN.fullmatch(function.returns):
        raise wrong(f"returns {function.returns}")
    pointer, *arrays = function.unqualified
    if not pointer or pointer[0] not in alignments:
        raise wrong(
            f"takes '{' '.join(function.parameters[0])}' first, which is not a buffer reference"
        )
    for words in arrays:
        if not _COORDINATES.fullmatch(" ".join(words)):
            raise wrong(f"takes '{' '.join(words)}' where an array of two uints belongs")
    for words in function.parameters:
        if "const" not in words:
            raise wrong(f"must take '{' '.join(words)}' as 'const in'")
    return Callback.of(function, pointer[0], alignments[pointer[0]])


def _alignment(text: str, declaration: re.Match[str]) -> int | None:
    start = max(text.rfind(";", 0, declaration.start()), text.rfind("}", 0, declaration.start()), 0)
    stated = _ALIGNMENT.search(text, start, declaration.end())
    value = stated[1].strip().rstrip("uU") if stated else "16"
    return int(value) if value.isdecimal() else None
