#version 460
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    if (l >= EITHER(60, 64)) return;
    barrier();  // divergent-barrier
}
