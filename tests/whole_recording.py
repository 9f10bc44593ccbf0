"""Records what a real GPU returns for whole shaders, to be held against the interpreter:

python -m tests.whole_recording tests/recordings/h100-whole.npz LLAMA_CPP_SHADER_FOLDER
"""

import json
import sys
import tempfile
import zlib
from pathlib import Path

import msgspec
import numpy as np

from coopcheck.base.workers.pool import run_tasks
from coopcheck.engines.vulkan.session import open_session
from coopcheck.engines.vulkan.survey import choose, find_targets
from coopcheck.loading.cases import load_cases
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.options import CheckOptions
from coopcheck.runner.pipeline import check
from tests.support import make_case, with_tests_importable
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


def mul_mm_cases(shaders, scratch):
    text = (SHADERS / "mul_mm.toml").read_text("utf-8")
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

    run_afresh = run


class Playback:
    """Claims to be the recorded GPU."""

    def __init__(self, compiler, case):
        self.info, self.compile, self._case = recorded_device(), compiler.compile, case

    def run(self, dispatch, label):
        with np.load(RECORDING) as archive:
            return archive[_key(self._case, dispatch)].tobytes()

    run_afresh = run


def play(case, compiler):
    return check(case, 0, Playback(compiler, case), CheckOptions(localise=False))


def record_case(announce, request):
    setup, case = request
    recorder = Recorder(open_session(setup, announce), case)
    return check(case, 0, recorder), recorder.outputs


def record(path, llama_cpp, scratch):
    from tests.whole_recording import record_case as task  # a worker cannot import __main__

    target = choose(find_targets(print), None)
    cases = [*mul_mm_cases(llama_cpp, scratch), *load_cases(patterns=["ops/whole-shader"])]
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
