#version 460
// buffers.y.reference = "sign(arange(64))"
#include "prelude.glsl"

void main() {
    float count = n[i];
    float share = count / max(count, EITHER(0.0, 1.0));  // non-finite
    y[i] = share;
}
