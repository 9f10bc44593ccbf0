"""Right GEMM shaders that crash or hang once the test driver has miscompiled them."""

from tests.faulty_driver import Change
from tests.mutants import TILED_STORE, edited

# The interpreter would stop a shader that is itself at fault, so the driver turns this test round.
ONLY_IF_MISCOMPILED = "p.k == 40503u"
MISCOMPILED = Change("OpIEqual", "OpINotEqual", constant=40503)
POINTERS = """#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference) buffer Wild { uint word; };
"""
WILD = edited(
    "gemm/tiled.comp",
    TILED_STORE,
    f"if ({ONLY_IF_MISCOMPILED}) Wild(uvec2(16 * gl_NumWorkGroups.z, 0)).word = 1;\n{TILED_STORE}",
).replace("#version 460\n", f"#version 460\n{POINTERS}")
# lavapipe cuts each invocation's loop short, but so many of them take minutes.
SPIN = edited(
    "gemm/tiled.comp",
    TILED_STORE,
    f"while ({ONLY_IF_MISCOMPILED}) atomicAdd(c[0], 1u);\n{TILED_STORE}",
)
