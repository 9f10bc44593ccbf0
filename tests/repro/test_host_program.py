"""The reproducer's program on dispatches that only an application would make."""

import numpy as np
import pytest

from coopcheck.model.dispatch import Dispatch
from coopcheck.model.jobs import Shader
from coopcheck.repro.folder import write_files
from coopcheck.repro.host import Check, program_files
from tests.engines.test_wide_dispatch import PRELUDE, SAMPLES, words
from tests.repro.test_repro import build, execute


@pytest.mark.parametrize(
    "name", ["sets, arrays and uniforms", "pointers in push constants and in buffers"]
)
def test_it_does_what_the_bridge_does(name, tmp_path, lavapipe, compiler):
    source, fields, due = SAMPLES[name]
    (path := tmp_path / "a.comp").write_text(PRELUDE + source)
    fields = {"push": (), "groups": (1, 1, 1), **fields}
    dispatch = Dispatch(spirv=compiler.compile(Shader(str(path))), **fields)
    check = Check(dispatch.returned[0], "u32", words(*due), np.zeros(len(due), "f4").tobytes())
    write_files(tmp_path, program_files(dispatch, [check], lavapipe.setup.info))
    build(tmp_path)
    assert execute(tmp_path, lavapipe) == (0, "RESULT: PASS")
