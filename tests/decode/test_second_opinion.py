"""A lavapipe with a seeded fault in the wrapper shader plays the GPU."""

import dataclasses
import json

import gguf
import pytest
from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.base.resources import SHADERS
from coopcheck.commands import decode, testing
from coopcheck.decode.subject import DecodeSource
from coopcheck.numerics.formats import FORMATS
from coopcheck.numerics.formats.base import as_bytes
from tests.mutants import Mutant, edited

STORE = "cc_result[cc_place] = cc_value;"
MISCOMPILED = "cc_result[cc_place] = cc_column % 256 == 5 ? -cc_value : cc_value;"
FLUSHING = (
    "const bool cc_tiny = cc_block.d != 0.0hf && abs(float(cc_block.d)) < 6.1e-5;"
    "cc_result[cc_place] = cc_tiny ? 0.0hf : cc_value;"
)

# No designed block has this scale; one block of the model does.
ONLY_IN_THE_MODEL = "cc_result[cc_place] = cc_block.d == 1.5hf ? -cc_value : cc_value;"


def write_model(path):
    blocks = FORMATS["q4_0"].draw(RandomState(0), 8, exact=True)
    blocks["d"][:2] = 1.5, 2**-15
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tensor("w", as_bytes(blocks), raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize(
    ("store", "callback_is_right", "has_lavapipe", "verdict", "said"),
    [
        (MISCOMPILED, True, True, "driver-fault", "right on lavapipe"),
        (MISCOMPILED, True, False, "shader-fault", "No lavapipe"),
        (ONLY_IN_THE_MODEL, True, True, "driver-fault", "right on lavapipe"),
        (STORE, False, True, "shader-fault", "fails on lavapipe too"),
        (FLUSHING, True, True, "software-only", "flushes subnormal scales"),
    ],
)
def test_who_is_blamed(
    store, callback_is_right, has_lavapipe, verdict, said, lavapipe, tmp_path, monkeypatch
):
    tree = Mutant("gpu", "callback/check.comp", STORE, store, {}, None).shader_tree(tmp_path)
    info = replace(lavapipe.setup.info, type="DiscreteGpu")
    gpu = dataclasses.replace(lavapipe, setup=replace(lavapipe.setup, shaders=tree, info=info))
    monkeypatch.setattr(testing, "find_targets", lambda *_, **__: [gpu])
    monkeypatch.setattr(decode, "find_targets", lambda *_, **__: [lavapipe] * has_lavapipe)
    file = SHADERS / "formats" / "q4_0.glsl"
    if not callback_is_right:
        file = tmp_path / "a.glsl"
        file.write_text(edited("formats/q4_0.glsl", "& 15", "& 7"))

    model = write_model(tmp_path / "model.gguf")
    options = testing.Options(json_path=tmp_path / "out.json")
    decode.DecodeCommand(DecodeSource(file=file, format_name="Q4_0"), options, model).once()

    [case] = json.loads((tmp_path / "out.json").read_text())["cases"]
    assert case["verdict"] == verdict
    assert said in case["diagnosis"]["summary"]
