#version 460
#include "prelude.glsl"

shared float s;
void main() {
    if (l == 63) s = x[0];
    barrier();
    y[i] = s;  // related
    EITHER(, barrier());
    if (l == 63) s = 0;  // shared-race
}
