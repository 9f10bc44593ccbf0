#version 460
#include "prelude.glsl"

shared float s[64];
void main() {
    if (l < EITHER(63, 64)) s[l] = x[i];
    barrier();
    y[i] = s[63 - l];  // unset-value
}
