"""python -m tests.peers.gpu_assisted CASES...

Dispatches the user's shader of each case on lavapipe, under the validation layer's GPU-assisted
checks and none of coopcheck's, and prints what the layer says. Layer 1.4.341 crashes lavapipe
26.2.3 with them, so name the manifest of lavapipe 26.1 in VK_DRIVER_FILES.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

from coopcheck.base.workers.pool import run_tasks
from coopcheck.checking.preparation import dispatch_of
from coopcheck.engines.engine import ValidationError
from coopcheck.engines.vulkan.session import open_session
from coopcheck.engines.vulkan.survey import choose, find_targets
from coopcheck.loading.cases import load_cases
from coopcheck.model.jobs import Job
from tests.support import with_tests_importable

SETTINGS = {f"VK_LAYER_GPUAV_{name}": "1" for name in ("ENABLE", "SAFE_MODE", "SHADER_SANITIZER")}


def messages(announce, request):
    setup, case = request
    session = open_session(setup, announce)
    plan = case.parameters.prepare(case.rng(0), session)
    [job] = [job for job in plan.jobs if isinstance(job, Job) and job.shader.authored]
    dispatch = dispatch_of(job, plan.buffers(), session)
    for _ in range(2):  # the first attempt may end at remarks on the layer's own settings
        try:
            session.run(dispatch, case.id)
        except ValidationError as error:
            if said := [each for each in error.args if re.search("VUID|SPIRV-Sanitizer", each)]:
                return " ".join(said[0].split())[:300]
        else:
            break
    return "nothing"


if __name__ == "__main__":
    from tests.peers.gpu_assisted import messages as task  # a worker cannot import __main__

    target = choose(find_targets(print, validate=True, selector="lavapipe"), "lavapipe")
    launch = with_tests_importable(target.launch)
    launch = replace(launch, environment=launch.environment | SETTINGS)
    requests = [(target.setup, case) for case in load_cases(list(map(Path, sys.argv[1:])))]
    for (_, case), said in run_tasks(task, requests, launch, 1, 120):
        print(f"{case.id}: {said}")
