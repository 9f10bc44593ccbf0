"""Records what a real GPU returns for whole shaders, to stand beside twins that run here:

python -m tests.whole_recording tests/recordings/h100-whole.npz LLAMA_CPP_SHADER_FOLDER
"""

import json
import re
import sys
import tempfile
import zlib
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from harness.base.workers.pool import run_tasks
from harness.engines.vulkan.session import open_session
from harness.engines.vulkan.survey import choose, find_targets
from harness.kinds.mounting.released import check_shader
from harness.model.capabilities import DeviceInfo
from harness.suite.casefile.loader import load_cases
from tests.support import ROOT, make_case, with_tests_importable
from tests.whole_support import SHADERS

RECORDING = Path(__file__).parent / "recordings" / "h100-whole.npz"
VARIANTS = ("PLAIN", "SHORT_SPAN", "PADDED_BLOCK", "OWN_ELEMENTS", "NOT_INITIALISED", "TRANSPOSED")


def copy_case(variant, reference=None, **keys):
    target = {
        "binding": 1,
        "type": "f32",
        "shape": [16, 16],
        "output": True,
        "reference": reference,
    }
    source = {"binding": 0, "type": "f32", "shape": [16, 16], "data": "random"}
    keys |= {"defines": {variant: 1}, "buffers": {"source": source, "target": target}}
    return make_case("shader", f"ops/{variant}", shader=str(SHADERS / "unspecified.comp"), **keys)


def documented_cases(shaders, scratch):
    """The case file that docs/twin.md shows."""
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "twin.md").read_text("utf-8"), re.S)[1]
    text = text.replace('"mul_mm_cm2.comp"', json.dumps(str(shaders / "mul_mm_cm2.comp")))
    (scratch / "mul_mm.toml").write_text(text)
    return load_cases([scratch / "mul_mm.toml"])


def recorded_device():
    with np.load(RECORDING) as archive:
        return msgspec.json.decode(archive["device"].tobytes(), type=DeviceInfo)


def _key(case, dispatch):
    return f"{case.id.replace('/', ' ')} {zlib.crc32(b''.join(dispatch.buffers)):08x}"


class Recorder:
    def __init__(self, session, case):
        self.info, self.compile, self._session = session.info, session.compile, session
        self._case, self.outputs = case, {}

    def run(self, dispatch, label):
        output = self._session.run(dispatch, label)
        if label == "hardware":
            self.outputs.setdefault(_key(self._case, dispatch), np.frombuffer(output, np.uint8))
        return output


class Hybrid:
    """Claims to be the recorded GPU. Originals are played back, and twins run in the session."""

    def __init__(self, session, case):
        self.compile, self._session, self._case = session.compile, session, case
        with np.load(RECORDING) as archive:
            self._arrays = dict(archive)
        self.info = recorded_device()

    def run(self, dispatch, label):
        if label == "hardware":
            return self._arrays[_key(self._case, dispatch)].tobytes()
        return self._session.run(replace(dispatch, subgroup_size=0), label)


def play_case(announce, request):
    setup, case = request
    return check_shader(case, 0, Hybrid(open_session(setup, announce), case), announce)


def record_case(announce, request):
    setup, case = request
    recorder = Recorder(open_session(setup, announce), case)
    return check_shader(case, 0, recorder, announce), recorder.outputs


def record(path, llama_cpp, scratch):
    from tests.whole_recording import record_case as task  # a worker cannot import __main__

    target = choose(find_targets(print), None)
    cases = [*documented_cases(llama_cpp, scratch), *load_cases(patterns=["ops/whole-shader"])]
    requests = [(target.setup, case) for case in (*cases, *map(copy_case, VARIANTS))]
    arrays = {"device": np.frombuffer(msgspec.json.encode(target.setup.info), np.uint8)}
    launch = with_tests_importable(target.launch)
    for _, (result, outputs) in run_tasks(task, requests, launch, 8, 60):
        print(result.verdict, result.id)
        arrays |= outputs
    np.savez_compressed(path, **arrays)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(sys.argv[1], Path(sys.argv[2]).resolve(), Path(folder))
