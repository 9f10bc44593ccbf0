#version 460
#include "prelude.glsl"

void main() {
    float next = x[i + EITHER(193, 192)];  // out-of-bounds
    y[i] = x[i];
}
