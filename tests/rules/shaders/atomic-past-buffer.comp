#version 460
#extension GL_EXT_shader_atomic_float : require
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    atomicAdd(z[i + EITHER(193, 192)], 1.0);  // out-of-bounds
}
