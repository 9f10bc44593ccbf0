#version 460
#include "prelude.glsl"

shared float s;
void main() {
    if (EITHER(true, l == 0)) s = x[0];  // equal-value-race
    barrier();
    y[i] = s;
}
