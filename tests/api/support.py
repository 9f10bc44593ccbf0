from pathlib import Path

import numpy as np

import coopcheck

MAT_VEC = Path(__file__).parent / "mat_vec.comp"
HEAD = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_samplerless_texture_functions : require
layout(local_size_x = 4) in;
"""
A, X = (np.random.RandomState(0).uniform(-1, 1, shape) for shape in ((64, 512), 512))


def mat_vec(shader=MAT_VEC, **changes):
    usual = {"groups": (4,), "push": {"k": 512}, "device": "lavapipe"}
    usual |= {"buffers": {"a": A, "x": X}, "expect": {"y": A @ X}}
    return coopcheck.check(shader, **usual | changes)


def source(declarations, body):
    """Four invocations, each with its `i`."""
    return f"{HEAD}{declarations}\nvoid main() {{ uint i = gl_GlobalInvocationID.x; {body} }}\n"


def small(declarations, body, **settings):
    return coopcheck.check(source(declarations, body), device="lavapipe", **settings)
