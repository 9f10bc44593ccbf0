"""Adapts llama.cpp's dequantizing code, by supplying the macros and the setup that it expects."""

import re

from msgspec.structs import replace

from coopcheck.base.errors import SourceError
from coopcheck.decode.signature import Callback
from coopcheck.decode.source import DecodeSource

_CALLBACK = re.compile(r"\bdequantFunc([A-Z0-9_]+)\s*\(")
_PLAIN = re.compile(r"\bvec([24])\s+(dequantize\w*)\s*\(\s*(const\s+)?uint\s+ib\b")
_PLAIN_FORMAT = re.compile(r"defined\s*\(\s*DATA_A_(\w+)")
_FRAME = "callback/llama_cpp.glsl"

# In the matrix-multiply shader, Q4_K and Q5_K keep a tile's scales in shared memory. The hooks
# that fill it read these names of that shader's.
_WITH_SCALE_HOOKS = ("Q4_K", "Q5_K")
_MUL_MM = {
    "IS_MUL_MM2": "1",
    "BM": "32",
    "BLOCK_SIZE": "gl_WorkGroupSize.x",
    "CC_DECLARE": "struct cc_Sizes { uint M; } p;",
    "CC_START": "p.M = cc_m;",
    "CC_BEFORE_BLOCKS": (
        "fetch_scales(cc_top, cc_first, cc_row_step, cc_left, gl_LocalInvocationIndex, false); "
        "store_scales(gl_LocalInvocationIndex);"
    ),
}


def recognises(source: str) -> bool:
    return _has_callbacks(source) or _has_plain_functions(source) or _is_whole_shader(source)


def _has_callbacks(source: str) -> bool:
    """dequant_funcs_cm2.glsl"""
    return "dequantFuncA" in source and "DATA_A_" in source


def _has_plain_functions(source: str) -> bool:
    """dequant_funcs.glsl"""
    return "DATA_A_" in source and "get_dm" in source and bool(_PLAIN.search(source))


def _is_whole_shader(source: str) -> bool:
    """dequant_q4_k.comp and its like"""
    return '"dequant_head.' in source


def format_names(source: str) -> list[str]:
    if _has_plain_functions(source):
        named = dict.fromkeys(_PLAIN_FORMAT.findall(source))
        return [name for name in named if name not in ("F16", "BF16")]  # these have no blocks
    return list(dict.fromkeys(_CALLBACK.findall(source)))


def adapt(source: DecodeSource, text: str) -> list[DecodeSource]:
    """The builds of one format's callback. The author's own -D options win."""
    name = source.format_name.upper()
    if not _has_callbacks(text):
        usual = {"FLOAT_TYPE": "float", "D_TYPE": "float16_t", f"DATA_A_{name}": "1"}
        frame = _FRAME if _has_plain_functions(text) else ""
        return [replace(source, defines=tuple((usual | dict(source.defines)).items()), frame=frame)]
    function = source.function or f"dequantFunc{name}"

    def build(extra: dict[str, str], variant: str = "") -> DecodeSource:
        defines = {"FLOAT_TYPE": "float16_t", f"DATA_A_{name}": "1"} | extra | dict(source.defines)
        changes = {"variant": variant, "needs_true_positions": bool(variant)}
        return replace(source, function=function, defines=tuple(defines.items()), **changes)

    has_hooks = name in _WITH_SCALE_HOOKS and "fetch_scales" in text
    if not has_hooks or source.order != "row-major":
        return [build({})]
    production = build(_MUL_MM, "mul_mm")
    return [production] if "IS_MUL_MM2" in dict(source.defines) else [build({}), production]


def plain_functions(source: DecodeSource, preprocessed: str) -> list[Callback]:
    """Finds functions that give two or four unscaled values. The frame picks one and scales it."""
    found = [
        Callback(name, "float", "f32", 1, "", None, f"cc_one_value(cc_number, cc_index, {lanes})")
        for lanes, name, _ in _PLAIN.findall(preprocessed)
        if source.function in (None, name)
    ]
    if not found:
        wanted = source.function or "dequantize"
        raise SourceError(f"{source.file}: no function {wanted} for {source.format_name}")
    return found


def with_table_setup(source: DecodeSource, preprocessed: str) -> DecodeSource:
    """Some formats look values up in shared memory, which must be filled first."""
    if not re.search(r"\bvoid\s+init_iq_shmem\s*\(", preprocessed):
        return source
    defines = dict(source.defines)
    defines["CC_START"] = defines.get("CC_START", "") + " init_iq_shmem(gl_WorkGroupSize);"
    return replace(source, defines=tuple(defines.items()))
