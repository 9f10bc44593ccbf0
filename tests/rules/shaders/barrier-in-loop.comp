#version 460
#include "prelude.glsl"

void main() {
    for (uint k = EITHER(l, 0); k < 100; k += 64) {
        barrier();  // divergent-barrier
    }
    y[i] = x[i];
}
