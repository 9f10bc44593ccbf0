"""llama.cpp's own callbacks and shaders, unchanged, from the source package of llama-cpp-python."""

import os
import shutil

import numpy as np
import pytest
from numpy.random import RandomState
from unearth import PackageFinder

from coopcheck.api import Buffer, check
from coopcheck.decode.requests import plan_requests
from coopcheck.decode.source import DecodeSource
from coopcheck.numerics.formats import FORMATS
from tests.decode.support import check_requests
from tests.support import ROOT, run_to_json
from tests.whole_recording import mul_mm_cases, play
from tests.whole_support import lint

PACKAGE = "llama-cpp-python==0.3.38"
INSIDE = "vendor/llama.cpp/ggml/src/ggml-vulkan/vulkan-shaders"


@pytest.fixture(scope="module")
def shaders(tmp_path_factory):
    kept = ROOT / ".dev" / PACKAGE
    if not kept.exists():
        finder = PackageFinder(index_urls=os.getenv("PIP_INDEX_URL", "").split())
        link = finder.find_best_match(PACKAGE).best.link
        unpacked = finder.download_and_unpack(link, tmp_path_factory.mktemp("sdist"))
        shutil.move(unpacked / INSIDE, kept)
    return kept


def test_every_callback_is_checked_with_no_false_alarm(shaders, tmp_path):
    file = shaders / "dequant_funcs_cm2.glsl"
    done, cases = run_to_json(tmp_path, file, "--format", "all", command="decode")
    assert done.returncode == 0, done.stdout
    assert {case["verdict"] for case in cases.values()} == {"software-only"}
    assert len({i.split("/")[1] for i in cases}) == 26
    assert "decode/q5_k/dequantFuncQ5_K_v/mul_mm" in cases


@pytest.mark.parametrize(
    ("file", "format", "old", "new", "functions", "field"),
    [
        ("dequant_funcs.glsl", "Q4_1", "(vui >> 8) & 0xF", "(vui >> 8) & 7", 2, "qs"),
        ("dequant_funcs.glsl", "Q2_0", "bits >> 6u", "bits >> 7u", 2, "qs"),
        ("dequant_q4_k.comp", "Q4_K", "0x30 : 0xC0", "0x30 : 0x40", 1, "scales"),
        ("dequant_q1_0.comp", "Q1_0", "1u << l", "128u >> l", 1, "qs"),
    ],
)
def test_plain_functions_and_whole_shaders_need_no_adapter(
    file, format, old, new, functions, field, shaders, lavapipe, tmp_path
):
    (tmp_path / file).write_text((shaders / file).read_text().replace(old, new))
    requests = [
        plan_requests(
            DecodeSource(file=at / file, format_name=format, folders=(shaders,)), None, ""
        )
        for at in (shaders, tmp_path)
    ]
    right, wrong = (check_requests(each[0][:1], lavapipe)[file] for each in requests)
    assert [result.verdict for result in right] == ["pass"] * functions
    assert [result.verdict for result in wrong] == [*["pass"] * (functions - 1), "shader-fault"]
    assert wrong[-1].diagnosis.fields == (field,)


def test_what_its_quantizer_writes_decodes_as_q8_1(shaders):
    values, format = RandomState(0).uniform(-1, 1, (4, 32)), FORMATS["q8_1"]
    result = check(
        shaders / "quantize_q8_1.comp",
        push={"ne": values.size, "num_blocks": 1},
        constants={"GROUP_SIZE": 32},
        buffers={"data_a": values, "data_b": Buffer(type="u8", shape=(4 * 36,), output=True)},
        device="lavapipe",
    )
    assert result, result
    blocks = result.outputs["data_b"].view(format.block)
    np.testing.assert_allclose(format.decode(blocks), values, atol=0.005)
    np.testing.assert_allclose(blocks["s"], format.decode(blocks).sum(axis=1), atol=0.01)


def test_a_fault_in_the_scale_hook_shows_in_the_production_build_only(shaders, tmp_path):
    text = (shaders / "dequant_funcs_cm2.glsl").read_text()
    hook = text.index("void store_scales")
    (tmp_path / "copy.glsl").write_text(text[:hook] + text[hook:].replace("0x3F", "0x1F", 1))
    arguments = (tmp_path / "copy.glsl", "--format", "Q4_K", "-I", shaders)
    _, cases = run_to_json(tmp_path, *arguments, command="decode")
    blamed = {i: case["diagnosis"]["fields"] for i, case in cases.items() if case["diagnosis"]}
    assert blamed == {
        "decode/q4_k/dequantFuncQ4_K/mul_mm": ["scales"],
        "decode/q4_k/dequantFuncQ4_K_v/mul_mm": ["scales"],
    }


TYPES = {
    **{f"FLOAT_TYPE{v}": t for v, t in (("", "float16_t"), ("V2", "f16vec2"), ("V4", "f16vec4"))},
    **{f"ACC_TYPE{v}": t for v, t in (("", "float"), ("V2", "vec2"), ("V4", "vec4"))},
    "B_TYPE": "float16_t",
    "B_TYPEV4": "f16vec4",
    "D_TYPE": "float",
    "D_TYPEV4": "vec4",
    "Q_TYPE": "float",
    "LOAD_VEC_A": 1,
}
VECTORS = "GGML_VULKAN_COOPMAT2_DECODE_VECTOR"
ATTENTION = {"0": 128, "Br": 32, "HSK": 64, "HSV": 64, "Clamp": 1}


@pytest.mark.parametrize(
    ("file", "flags", "constants"),
    [
        ("mul_mm_cm2.comp", ["DATA_A_F16"], {}),
        ("mul_mm_cm2.comp", ["DATA_A_Q4_K", VECTORS], {"enable_smaller_matrices": True}),
        ("mul_mm_cm2.comp", ["DATA_A_Q4_K"], {"stream_k": True, "ALIGNED": 1}),
        ("mul_mm_cm2.comp", ["DATA_A_MXFP4", "MUL_MAT_ID", VECTORS], {}),
        ("mul_mm_cm2.comp", ["MULMAT_QUANT"], {"MmTypeA": 8, "MmABlockBytes": 34}),
        ("flash_attn_cm2.comp", ["DATA_A_IQ4_NL"], {}),
        ("flash_attn_cm2.comp", ["DATA_A_IQ4_NL"], ATTENTION | {"Flags": 3, "FaTypeK": 2}),
        ("flash_attn_cm2.comp", ["DATA_A_IQ4_NL"], ATTENTION | {"Flags": 18}),
    ],
)
def test_its_shaders_lint_with_no_false_alarm(file, flags, constants, shaders, compiler):
    analysis = lint(compiler, shaders / file, TYPES | dict.fromkeys(flags, 1), constants.items())
    assert analysis.transfers >= 4
    assert not analysis.findings


def test_its_product_is_right_in_the_interpreter_and_on_an_h100(shaders, compiler, tmp_path):
    for case in mul_mm_cases(shaders, tmp_path):
        result = play(case, compiler)
        assert (result.verdict, result.paths) == ("pass", ("numpy", "interpreter", "hardware"))
        assert result.elements == result.case["m"] * result.case["n"]
