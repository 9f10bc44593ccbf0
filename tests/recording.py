"""Records what a real GPU returns, and plays it back. To record:

    python -m tests.recording tests/recordings/h100.npz

A recording is tied to the input buffers, so it must be made again when those change.
"""

import json
import sys
import tempfile
import zlib
from pathlib import Path

import msgspec
import numpy as np

from coopcheck.base.workers.pool import run_task, run_tasks
from coopcheck.engines.vulkan.session import open_session
from coopcheck.engines.vulkan.survey import choose, find_targets
from coopcheck.fuzz.batch import BATCHES_PER_PIPELINE, draw_batch
from coopcheck.loading.cases import load_cases
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.options import CheckOptions
from coopcheck.runner.pipeline import check
from tests import mutants
from tests.support import make_case, with_tests_importable

FOLDER = Path(__file__).parent / "recordings"
SUITE_SAMPLE = [
    "gemm/khr/partial-tiles/m=33,n=45,k=129",
    "gemm/khr/random/m=67,k=1056",
    "gemm/nv2/partial-integers/type=u8,padding=odd",
    "gemm/nv2/random/k=1056",
    "gemm/orders/partial-tiles/kernel=nv2,type=f16,padding=odd,a_order=column-major",
    "gemm/complex/everything/kernel=[kn]*data=random",
    "gemm/chains/f16/kernel=nv2,data=random,chain=2,c_order=column-major,c_pitch=51",
    "gemm/scaling/wrapping/m=37,kernel=nv2",
    "gemm/scaling/random/kernel=nv2,accumulator=f16",
    "gemm/types/bf16/m=37*data=random,order=column-major",
    "ops/reduce/workgroup/*combine=sum",
    "ops/per-element/operands/type=s8",
    "ops/convert/floats/type=f32",
    "ops/transpose/workgroup/matrix=48x16",
    "tensor/clamp/edges/offset=-7x40",
    "tensor/clamp/t[ri]",
    "tensor/slices/spans",
    "tensor/transposed/clipped",
    "decode/q4_k-load/whole-tiles/k=256,*padding_blocks=3",
    "decode/q4_k-gemm/whole-tiles/k=256,storage=k-major",
    "tensor/stores/clipped",
    "tensor/driver-faults",
    "reports/transposed-q4k/[mw]",
    "reports/transposed-q4k/fix-probed",
]
FUZZ_SAMPLE = 100  # the first layout of this many of the fuzzer's pipelines, with seed 0


def _key(case_id, dispatch, label):
    return f"{case_id}|{label}|{zlib.crc32(b''.join(dispatch.buffers[:-1])):08x}"


class Recorder:
    def __init__(self, session, case_id):
        self.info, self.compile, self._session = session.info, session.compile, session
        self.case_id, self.outputs = case_id, {}

    def run(self, dispatch, label):
        output = self._session.run(dispatch, label)
        return self.outputs.setdefault(_key(self.case_id, dispatch, label), output)

    run_afresh = run


class Playback:
    """An executor that answers with recorded outputs."""

    def __init__(self, path):
        with np.load(path) as archive:
            self._arrays = dict(archive)
        self._index = json.loads(self._arrays["index"].tobytes())
        self.info = msgspec.convert(self._index["device"], DeviceInfo)
        self.cases = {i: make_case(id=i, **stated) for i, stated in self._index["cases"].items()}

    def check(self, case_id, **changes):
        self._case_id = case_id
        return check(
            msgspec.structs.replace(self.cases[case_id], **changes),
            0,
            self,
            CheckOptions(run_invalid=True),
        )

    def compile(self, shader):
        return b""

    def run(self, dispatch, label):
        key = _key(self._case_id, dispatch, label)
        assert key in self._index["outputs"], f"{key} was not recorded: see tests/recording.py"
        return self._arrays[self._index["outputs"][key]].tobytes()

    run_afresh = run


def record_case(announce, request):
    setup, case = request
    recorder = Recorder(open_session(setup, announce), case.id)
    return check(case, 0, recorder, CheckOptions(run_invalid=True)), recorder.outputs


def record(path, scratch):
    from tests.recording import record_case as task  # a worker cannot import __main__

    target = choose(find_targets(print), None)
    launch = with_tests_importable(target.launch)
    numbers = range(0, FUZZ_SAMPLE * BATCHES_PER_PIPELINE, BATCHES_PER_PIPELINE)
    cases = load_cases(patterns=SUITE_SAMPLE, suite="full")
    cases += [draw_batch(0, number, target.setup.info, size=8).case(0) for number in numbers]
    requests = [(target.setup, case) for case in cases]
    answers = [answer for _, answer in run_tasks(task, requests, launch, 8, 60)]
    for mutant in mutants.TENSOR_HARDWARE:
        setup = msgspec.structs.replace(target.setup, shaders=mutant.shader_tree(scratch))
        answers.append(run_task(task, (setup, mutant.case), launch, 60))

    index = {"device": msgspec.to_builtins(target.setup.info), "cases": {}, "outputs": {}}
    arrays = {}
    for result, outputs in sorted(answers, key=lambda answer: answer[0].id):
        index["cases"][result.id] = result.case
        for key, output in outputs.items():
            index["outputs"][key] = name = f"{zlib.crc32(output):08x}"  # most paths agree
            arrays[name] = np.frombuffer(output, np.uint8)
    np.savez_compressed(path, index=np.frombuffer(json.dumps(index).encode(), np.uint8), **arrays)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(sys.argv[1], Path(folder))
