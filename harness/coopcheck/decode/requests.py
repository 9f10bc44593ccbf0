"""Turns what the user asked for into the list of callbacks that will be checked."""

from pathlib import Path

from msgspec.structs import replace

from coopcheck.base.errors import BadInputError
from coopcheck.decode import llama_cpp
from coopcheck.decode.kind import CallbackCase
from coopcheck.decode.source import DecodeSource
from coopcheck.numerics.formats import FORMATS
from coopcheck.spirv.sources import read_source


def plan_requests(
    asked: DecodeSource, model: Path | None, pattern: str
) -> tuple[list[CallbackCase], list[str]]:
    """The requests, and the formats that have a callback but no reference."""
    wants_all = asked.format_name.lower() == "all" and not asked.reference
    if not (wants_all or asked.reference or asked.format_name.lower() in FORMATS):
        known = ", ".join(sorted(format.name for format in FORMATS.values()))
        raise BadInputError(
            f"--format: unknown format {asked.format_name}; choose from {known}, or use --reference"
        )
    source = "" if asked.whole_shader().is_binary else read_source(asked.file)
    is_llama_cpp = llama_cpp.recognises(source)
    if wants_all and (not is_llama_cpp or asked.function or not llama_cpp.format_names(source)):
        raise BadInputError(
            "--format all needs llama.cpp's dequant_funcs.glsl or dequant_funcs_cm2.glsl, "
            "and no --function"
        )

    names = llama_cpp.format_names(source) if wants_all else [asked.format_name]
    unknown = [name for name in names if wants_all and name.lower() not in FORMATS]
    names = [name for name in names if name not in unknown]
    index = []
    if model:
        from coopcheck.decode.gguf_index import read_index  # gguf is slow to import

        index = read_index(model, pattern)
    weights = {name: [w for w in index if w.format_name == name.upper()] for name in names}
    if model:
        unknown = [name for name in unknown if any(w.format_name == name for w in index)]
        names = [name for name in names if weights[name]]
        if not names or asked.reference:
            present = ", ".join(sorted({tensor.format_name for tensor in index}))
            raise BadInputError(
                f"{model}: no {asked.format_name} tensor to check; it has {present}"
            )

    requests = []
    for name in names:
        one_format = replace(asked, format_name=name)
        builds = llama_cpp.adapt(one_format, source) if is_llama_cpp else [one_format]
        requests += [CallbackCase(source=build, weights=tuple(weights[name])) for build in builds]
    return requests, unknown
