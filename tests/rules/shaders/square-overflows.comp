#version 460
// buffers.y.reference = "arange(64) * 5"
#include "prelude.glsl"

void main() {
    EITHER(float16_t, float) side = EITHER(float16_t, float)(5 * n[i]);
    float square = side * side;  // overflow
    y[i] = square / max(float(side), 1.0);
}
