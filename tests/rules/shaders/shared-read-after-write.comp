#version 460
#include "prelude.glsl"

shared float s[64];
void main() {
    s[l] = x[i];  // related
    EITHER(, barrier());
    y[i] = s[63 - l];  // shared-race
}
