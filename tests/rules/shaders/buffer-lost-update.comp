#version 460
#extension GL_EXT_shader_atomic_float : require
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    EITHER(z[0] += x[i], atomicAdd(z[0], x[i]));  // buffer-race
}
