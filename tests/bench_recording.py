"""Records the tuned kernels that lavapipe cannot run. On a device with tensor loads:

python -m tests.bench_recording tests/recordings/h100-tuned.npz
coopcheck bench --json tests/recordings/h100-bench-1.json
coopcheck bench --json tests/recordings/h100-bench-2.json
"""

import json
import sys

import msgspec
import numpy as np

from coopcheck.base.workers.pool import run_tasks
from coopcheck.engines.vulkan.survey import choose, find_targets
from tests.recording import record_case
from tests.support import make_case, with_tests_importable

DEEP = {"kind": "tuned", "format": "q4_k", "data": "random", "k": 14336}
CASES = [
    make_case(
        id="nv2", **DEEP, kernel="nv2", m=64, n=64, tile=[64, 64, 64], invocations=256, unroll=2
    ),
    make_case(
        id="nv2-subgroup",
        **DEEP,
        kernel="nv2-subgroup",
        m=64,
        n=64,
        tile=[64, 64, 64],
        part=[32, 64],
    ),
]


def record(path):
    target = choose(find_targets(print), None)
    requests = [(target.setup, case) for case in CASES]
    index = {"device": msgspec.to_builtins(target.setup.info), "cases": {}, "outputs": {}}
    arrays = {}
    launch = with_tests_importable(target.launch)
    for _, (result, outputs) in run_tasks(record_case, requests, launch, 2, 60):
        print(result.verdict, result.id)
        index["cases"][result.id] = result.case
        for key, output in outputs.items():
            index["outputs"][key] = name = f"output{len(arrays)}"
            arrays[name] = np.frombuffer(output, np.uint8)
    np.savez_compressed(path, index=np.frombuffer(json.dumps(index).encode(), np.uint8), **arrays)


if __name__ == "__main__":
    record(sys.argv[1])
