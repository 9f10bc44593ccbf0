import os

import numpy as np

from coopcheck.base.workers.pool import run_task
from coopcheck.engines.vulkan.session import open_session
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.jobs import Shader
from tests.faulty_driver import CHANGES, VARIABLE, VICTIM, Change, miscompiling
from tests.support import with_tests_importable


def outputs_under(announce, request):
    setup, settings = request
    session = open_session(setup, announce)
    spirv = session.compile(Shader(str(VICTIM.with_suffix(".comp")), debug=True))
    n = np.arange(32, dtype=np.int32) * 7 % 23 - 11
    buffers = (np.linspace(-7, 8, 32, dtype=np.float32).tobytes(), n.tobytes(), *[bytes(128)] * 2)
    outputs = []
    for unused, setting in enumerate(settings):  # a new constant makes a new pipeline
        os.environ[VARIABLE] = setting
        how = {"push": (), "groups": (1, 1, 1), "constants": (unused,), "outputs": (2, 3)}
        outputs.append(session.run(Dispatch(spirv=spirv, buffers=buffers, **how), ""))
    return outputs


def test_each_change_gives_other_results_and_leaves_lavapipe_as_it_was(lavapipe):
    def run(target, settings):
        launch = with_tests_importable(target.launch)
        return run_task(outputs_under, (target.setup, settings), launch, 120)

    line = CHANGES["Exp"].line
    changes = [*CHANGES.values(), Change("OpStore", "drop", only_line=line)]
    changes.append(Change("Exp", "Exp2", only_line=line + 1))
    settings = [change.setting for change in changes]
    *wrong, unchanged = run(miscompiling(lavapipe, changes[0]), settings)
    assert [each for each, output in zip(changes, wrong, strict=False) if output == unchanged] == []
    assert run(lavapipe, settings[:2]) == [unchanged] * 2
