"""Runs a few lines of GLSL on the interpreter."""

import numpy as np
import pytest

from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.jobs import Shader

PRELUDE = """#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_NV_cooperative_matrix2 : require
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 1) buffer U { uint u[]; };
#define i gl_GlobalInvocationID.x
#define l gl_LocalInvocationIndex
"""
FIRST_LINE = PRELUDE.count("\n") + 1
X = np.random.default_rng(0).normal(size=1024).astype("f4")


@pytest.fixture
def dispatch_of(compiler, tmp_path):
    def make(body, declarations="", x=X, outputs=32, optimised=False, **keys):
        file = tmp_path / f"shader{len(list(tmp_path.iterdir()))}.comp"
        file.write_text(f"{PRELUDE}{declarations} void main() {{ {body} }}")
        spirv = compiler.compile(Shader(str(file), optimised=optimised, debug=not optimised))
        buffers = np.asarray(x, "f4").tobytes(), bytes(4 * outputs)
        return Dispatch(spirv=spirv, buffers=buffers, push=(), **{"groups": (1, 1, 1)} | keys)

    return make


def only_written(dispatch, **settings):
    outcome = Interpreter(**settings).run(dispatch)
    assert not [each for each in outcome.findings if each.level == "error"]
    [written] = outcome.written[1]
    return written


FIELDS = ("offsets", "values", "bounds", "expected", "groups", "invocations", "instructions")


def assert_same(outcome, other):
    """In every bit that the interpreter reports."""
    assert outcome.findings == other.findings
    assert (outcome.sampled, outcome.unsettled) == (other.sampled, other.unsettled)
    assert outcome.buffers == other.buffers
    assert outcome.written.keys() == other.written.keys()
    for buffer, stores in outcome.written.items():
        for own, its in zip(stores, other.written[buffer], strict=True):
            for name in FIELDS:
                np.testing.assert_array_equal(getattr(own, name), getattr(its, name), name)
    assert outcome.accesses.keys() == other.accesses.keys()
    for buffer, own in outcome.accesses.items():
        for name in ("reads", "writes", "unwritten"):
            np.testing.assert_array_equal(getattr(own, name), getattr(other.accesses[buffer], name))
