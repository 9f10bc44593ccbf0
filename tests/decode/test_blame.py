"""Whose fault a callback's wrong values are. The interpreter decides, as for any other shader."""

import json

import gguf
import numpy as np
from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.base.resources import SHADERS
from coopcheck.base.workers.pool import run_task
from coopcheck.decode.kind import CallbackCase
from coopcheck.decode.source import DecodeSource
from coopcheck.engines.vulkan.session import Session
from coopcheck.numerics.formats import FORMATS
from coopcheck.numerics.formats.base import as_bytes
from coopcheck.runner.pipeline import check
from tests import faulty_driver
from tests.mutants import edited
from tests.support import coopcheck, run_to_json, with_tests_importable

RIGHT = SHADERS / "formats" / "q4_0.glsl"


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


def decode(folder, file, *arguments, **environment):
    done, cases = run_to_json(
        folder, file, "--format", "Q4_0", *arguments, command="decode", **environment
    )
    [case] = cases.values()
    return done, case


def test_a_right_callback_on_a_faulty_driver_is_the_drivers_fault(tmp_path):
    change = faulty_driver.Change("OpFMul", "OpFAdd")
    path = tmp_path / "results.json"
    arguments = ("decode", RIGHT, "--format", "Q4_0", "--json", path)
    done = coopcheck(*arguments, **faulty_driver.environment(change))
    [case] = json.loads(path.read_text())["cases"]
    assert (done.returncode, case["verdict"]) == (1, "driver-fault")
    assert case["evidence"]["fresh_device_agrees"] is True


def test_a_mistake_that_only_real_weights_show_is_the_shaders_fault(tmp_path):
    # No designed block has this scale, and one block of the model does.
    file = tmp_path / "a.glsl"
    file.write_text(
        edited("formats/q4_0.glsl", "float(q) - 8", "float(q) - (block.d == 1.5hf ? 7 : 8)")
    )
    assert decode(tmp_path, file)[1]["verdict"] == "software-only"
    _, case = decode(tmp_path, file, "--gguf", write_model(tmp_path / "model.gguf"))
    assert (case["verdict"], case["evidence"]["is_interpreted"]) == ("shader-fault", True)
    assert "Found in w, from block 0" in case["diagnosis"]["summary"]


class FlushingSession(Session):
    """Takes each subnormal scale of Q4_0 as zero, as Vulkan lets a device do."""

    def run(self, dispatch, label):
        halves = np.frombuffer(dispatch.buffers[0], np.uint16).copy()
        scales = halves[::9]
        scales[scales & 0x7C00 == 0] = 0
        return super().run(
            replace(dispatch, buffers=(halves.tobytes(), *dispatch.buffers[1:])), label
        )


def check_on_flushing_device(announce, setup):
    case = CallbackCase(source=DecodeSource(file=RIGHT, format_name="Q4_0")).case()
    return check(case, 0, FlushingSession(setup, announce))


def test_a_right_callback_on_a_device_that_flushes_subnormals_is_no_fault(lavapipe):
    launch = with_tests_importable(lavapipe.launch)
    result = run_task(check_on_flushing_device, lavapipe.setup, launch, 60)
    assert result.verdict == "software-only"
    assert [each.message for each in result.findings] == [
        "this device flushes subnormal scales to zero, as Vulkan allows"
    ]
