#version 460
#include "prelude.glsl"

shared float s;
void main() {
    if (l == 0) s = 1;  // related
    EITHER(, barrier());
    if (l == 63) s = 2;  // shared-race
    barrier();
    y[i] = s;
}
