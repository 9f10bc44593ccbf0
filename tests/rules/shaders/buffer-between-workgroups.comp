#version 460
// groups = [2]
#define SIZE 32
#include "prelude.glsl"

void main() {
    z[i] = x[i];  // related
    memoryBarrierBuffer();
    barrier();
    y[i] = z[i ^ EITHER(32, 16)];  // buffer-race
}
