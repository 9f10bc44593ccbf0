#version 460
// buffers.y.reference = "x[:64]"
// expect = "unwritten-output"
#include "prelude.glsl"

void main() {
    if (i < EITHER(63, 64)) y[i] = x[i];
}
