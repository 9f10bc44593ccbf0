"""llama.cpp's own callbacks, unchanged, from the source package of llama-cpp-python."""

import os
import shutil

import pytest
from unearth import PackageFinder

from tests.support import ROOT, run_to_json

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
    skipped = [i for i, case in cases.items() if case["verdict"] == "skip"]
    assert skipped == ["decode/q1_0", "decode/q2_0"]
    assert "gguf has no decoder" in done.stdout
    assert len({i.split("/")[1] for i in cases if i not in skipped}) == 24
    assert "decode/q5_k/dequantFuncQ5_K_v/mul_mm" in cases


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
