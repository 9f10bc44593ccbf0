#version 460
#include "prelude.glsl"

void main() {
    if (EITHER(l, gl_WorkGroupID.x) < 32) {
        barrier();  // divergent-barrier
    }
    y[i] = x[i];
}
