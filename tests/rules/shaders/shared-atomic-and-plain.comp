#version 460
#include "prelude.glsl"

shared int count;
void main() {
    if (l == 0) count = 0;  // related
    EITHER(, barrier());
    atomicAdd(count, n[i]);  // shared-race
    barrier();
    y[i] = count;
}
