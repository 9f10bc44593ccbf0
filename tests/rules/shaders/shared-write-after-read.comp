#version 460
#include "prelude.glsl"

shared float s[64];
void main() {
    s[l] = x[i];
    barrier();
    float other = s[63 - l];  // related
    EITHER(, barrier());
    s[l] = other;  // shared-race
    y[i] = s[l];
}
