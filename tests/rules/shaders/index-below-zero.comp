#version 460
#include "prelude.glsl"

void main() {
    y[i] = x[n[i] - EITHER(1, 0)];  // out-of-bounds
}
