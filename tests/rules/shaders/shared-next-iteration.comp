#version 460
#include "prelude.glsl"

shared float s[64];
void main() {
    float sum = 0;
    for (uint k = 0; k < 2; ++k) {
        s[l] = x[i + 64 * k];  // shared-race
        barrier();
        sum += s[63 - l];  // related
        EITHER(, barrier());
    }
    y[i] = sum;
}
