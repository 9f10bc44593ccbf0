#version 460
#include "prelude.glsl"

shared float s[64];
void main() {
    s[l] = x[i];  // related
    EITHER(, subgroupBarrier());
    y[i] = s[l ^ 1];  // shared-race
}
