#version 460
#include "prelude.glsl"

shared float s[64], after[64];
void main() {
    after[l] = 1;
    s[l + EITHER(1, 0)] = x[i];  // out-of-bounds
    y[i] = after[l];
}
