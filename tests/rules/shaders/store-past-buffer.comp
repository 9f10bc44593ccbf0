#version 460
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    z[4 * i + EITHER(4, 3)] = 1;  // out-of-bounds
}
