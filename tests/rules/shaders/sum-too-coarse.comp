#version 460
// buffers.y.reference = "x[:64] / 1024 + 1"
// buffers.y.tolerance = 1e-6
// expect = "precision"
#include "prelude.glsl"

void main() {
    y[i] = float(EITHER(float16_t, float)(x[i] / 1024 + 1 + 1024) - EITHER(1024.0hf, 1024.0));
}
