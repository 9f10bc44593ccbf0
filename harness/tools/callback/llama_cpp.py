"""All that coopcheck knows about llama.cpp's dequant_funcs_cm2.glsl and what it expects."""

import re

from msgspec.structs import replace

from harness.tools.callback.subject import Subject

_CALLBACK = re.compile(r"\bdequantFunc([A-Z0-9_]+)\s*\(")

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
    return "dequantFuncA" in source and "DATA_A_" in source


def format_names(source: str) -> list[str]:
    return list(dict.fromkeys(_CALLBACK.findall(source)))


def adapt(subject: Subject, source: str) -> list[Subject]:
    """The builds of one format's callback. The author's own -D options win."""
    name = subject.format_name.upper()
    function = subject.function or f"dequantFunc{name}"

    def build(extra: dict[str, str], variant: str = "") -> Subject:
        defines = {"FLOAT_TYPE": "float16_t", f"DATA_A_{name}": "1"} | extra | dict(subject.defines)
        changes = {"variant": variant, "needs_true_positions": bool(variant)}
        return replace(subject, function=function, defines=tuple(defines.items()), **changes)

    has_hooks = name in _WITH_SCALE_HOOKS and "fetch_scales" in source
    if not has_hooks or subject.order != "row-major":
        return [build({})]
    production = build(_MUL_MM, "mul_mm")
    return [production] if "IS_MUL_MM2" in dict(subject.defines) else [build({}), production]


def with_table_setup(subject: Subject, preprocessed: str) -> Subject:
    """Some formats look values up in shared memory, which must be filled first."""
    if not re.search(r"\bvoid\s+init_iq_shmem\s*\(", preprocessed):
        return subject
    defines = dict(subject.defines)
    defines["CC_START"] = defines.get("CC_START", "") + " init_iq_shmem(gl_WorkGroupSize);"
    return replace(subject, defines=tuple(defines.items()))
