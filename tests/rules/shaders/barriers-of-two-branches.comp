#version 460
#include "prelude.glsl"

void main() {
    if (l < EITHER(32, 64)) {
        y[i] = x[i];
        barrier();  // divergent-barrier
    } else {
        y[i] = 0;
        barrier();
    }
}
