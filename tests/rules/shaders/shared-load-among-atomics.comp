#version 460
#include "prelude.glsl"

shared int count;
void main() {
    if (l == 0) count = 0;
    barrier();
    atomicAdd(count, 1);  // related
    EITHER(, barrier());
    y[i] = l == 63 ? count : 0;  // shared-race
}
