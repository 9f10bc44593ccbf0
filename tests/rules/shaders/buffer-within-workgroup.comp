#version 460
#include "prelude.glsl"

void main() {
    z[i] = x[i];  // related
    EITHER(, memoryBarrierBuffer());
    barrier();
    y[i] = z[63 - i];  // buffer-race
}
